"""Commands: one-off requests, such as to suspend a Job or to close a Queue."""

from typing import ClassVar

from pumice.api.meta import Api, Kind, Object, OwnerReference


class Command(Object, frozen=True):
    api: ClassVar[Api] = Api("bus.volcano.sh/v1alpha1", "Command", "commands", optional=True)
    action: str = ""
    target: OwnerReference = OwnerReference()
    reason: str = ""
    message: str = ""

    def is_for(self, kind: Kind) -> bool:
        return (self.target.api_version, self.target.kind) == (kind.api.api_version, kind.api.kind)

    @property
    def order(self) -> tuple[float, int]:
        """Timestamps are whole seconds, and a script may suspend and resume within one."""
        return self.created, int(self.metadata.resource_version)
