"""Koordinator's PodMigrationJobs: move a pod, having first reserved room for its replacement."""

from typing import ClassVar

from pumice.api.meta import Api, Json, Object, Struct
from pumice.api.pod import Condition
from pumice.api.reservation import KOORDINATOR, Reference


class ReservationOptions(Struct, frozen=True):
    reservation_ref: Reference | None = None
    template: Json | None = None


class MigrationSpec(Struct, frozen=True):
    pod_ref: Reference = Reference()
    mode: str = ""
    ttl: str = ""
    paused: bool = False
    delete_options: Json | None = None
    reservation_options: ReservationOptions = ReservationOptions()


class MigrationStatus(Struct, frozen=True):
    phase: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    node_name: str = ""
    """The target."""
    pod_ref: Reference | None = None
    """The replacement."""


class PodMigrationJob(Object, frozen=True):
    api: ClassVar[Api] = Api(
        KOORDINATOR, "PodMigrationJob", "podmigrationjobs", namespaced=False, optional=True
    )
    spec: MigrationSpec = MigrationSpec()
    status: MigrationStatus = MigrationStatus()

    @property
    def phase(self) -> str:
        return self.status.phase or "Pending"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed", "Aborted")

    def condition(self, type: str) -> Condition | None:
        return next((found for found in self.status.conditions if found.type == type), None)
