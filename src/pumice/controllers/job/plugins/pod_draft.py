"""A pod on its way through the plugins."""

from collections.abc import Sequence

from pumice.api.meta import Json


def append(to: Json, field: str, items: Sequence[Json]) -> None:
    """The list is replaced, since the template shares it."""
    if items:
        to[field] = [*(to.get(field) or ()), *items]


class PodDraft:
    """`metadata`, `spec` and each container are copies. All that lies deeper is the template's."""

    def __init__(self, pod: Json, task: str, index: int) -> None:
        self.task, self.index = task, index
        self.metadata: Json = dict(pod["metadata"])
        self.spec: Json = dict(pod["spec"])
        for field in ("containers", "initContainers"):
            if self.spec.get(field):
                self.spec[field] = [dict(container) for container in self.spec[field]]

    def containers(self, *, init: bool = False) -> list[Json]:
        first = self.spec.get("initContainers") if init else None
        return [*(self.spec.get("containers") or ()), *(first or ())]

    def set_env(self, variables: dict[str, str], *, init: bool = False) -> None:
        entries = [{"name": name, "value": value} for name, value in variables.items()]
        for container in self.containers(init=init):
            append(container, "env", entries)

    def mount(self, volume: Json, where: Json) -> None:
        append(self.spec, "volumes", [volume])
        for container in self.containers(init=True):
            append(container, "volumeMounts", [{"name": volume["name"], **where}])

    def open_port(self, name: str, number: int, containers: list[Json]) -> None:
        for container in containers:
            # On the host's network it becomes a host port, which a pod may claim only once.
            rivals = self.containers(init=True) if self.spec.get("hostNetwork") else [container]
            taken = any(port.get("containerPort") == number for c in rivals for port in c.get("ports") or ())
            if not taken:
                named = any(port.get("name") == name for port in container.get("ports") or ())
                append(container, "ports", [{"containerPort": number} | ({} if named else {"name": name})])
