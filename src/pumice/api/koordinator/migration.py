"""Koordinator's PodMigrationJobs: move a pod, having first reserved room for its replacement."""

from typing import ClassVar, Literal

import msgspec

from pumice.api import keys
from pumice.api.koordinator.reservation import KOORDINATOR
from pumice.api.kubernetes.conditions import Condition, find_condition
from pumice.api.meta import Api, Json, Object, Reference, Struct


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

    @property
    def evicting(self) -> bool:
        """The wait is over: from here on, a member that leaves counts as evicted, whoever removed it."""
        found = self.condition("Eviction")
        return bool(found and found.reason in ("Evicting", "EvictComplete"))

    def condition(self, type: str) -> Condition | None:
        return find_condition(self.status.conditions, type)


class Member(Struct, frozen=True):
    """One pod that a job moves, as it was when the job started."""

    name: str
    uid: str
    node: str = ""
    reservation: str = ""
    """Empty if the pod is evicted directly."""
    generated: bool = False
    """Whether the Reservation is the job's own."""
    keeps_name: bool = False
    """Whether its replacement has the same name."""


class Plan(Struct, frozen=True):
    """Stored on a job before it does anything. The pod of `spec.podRef` is the first member."""

    version: Literal[1]
    job: str
    """The job's UID, so that a copy of its manifest starts afresh."""
    namespace: str
    members: tuple[Member, ...]


def plan_of(job: PodMigrationJob) -> Plan | None:
    """None until the job starts. Raises ValueError."""
    text = job.annotations.get(keys.MIGRATION)
    plan = msgspec.json.decode(text, type=Plan) if text else None
    return plan if plan and plan.job == job.uid and plan.members else None
