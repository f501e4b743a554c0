"""Jobs: tasks of pods that start together and share a lifecycle."""

from datetime import datetime
from typing import ClassVar

import msgspec

from pumice.api.meta import Api, Json, Object, Struct
from pumice.api.scheduling import NetworkTopology

FINAL_PHASES = ("Completed", "Failed", "Terminated")


class Task(Struct, frozen=True):
    name: str = ""
    replicas: int = 0
    min_available: int | None = None
    max_retry: int = 0
    template: Json = {}
    topology_policy: str = ""
    policies: tuple[Json, ...] = ()
    depends_on: Json | None = None
    partition_policy: Json | None = None

    @property
    def minimum(self) -> int:
        return self.replicas if self.min_available is None else self.min_available


class JobSpec(Struct, frozen=True):
    raw_tasks: tuple[Json, ...] = msgspec.field(default=(), name="tasks")
    """As stored. A patch replaces the whole list, so it must write back even what Pumice does not know."""
    scheduler_name: str = ""
    queue: str = ""
    min_available: int = 0
    min_success: int | None = None
    max_retry: int = 0
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    ttl_seconds_after_finished: int | None = None
    policies: tuple[Json, ...] = ()
    plugins: dict[str, tuple[str, ...] | None] = {}
    volumes: tuple[Json, ...] = ()

    def tasks(self) -> tuple[Task, ...]:
        return msgspec.convert(self.raw_tasks, tuple[Task, ...])


class JobState(Struct, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class JobCondition(Struct, frozen=True):
    status: str = ""
    """The phase that began."""
    last_transition_time: datetime | None = None


class TaskState(Struct, frozen=True):
    phase: dict[str, int] = {}


class JobStatus(Struct, frozen=True):
    state: JobState = JobState()
    conditions: tuple[JobCondition, ...] = ()
    min_available: int = 0
    pending: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    terminating: int = 0
    unknown: int = 0
    task_status_count: dict[str, TaskState] = {}
    retry_count: int = 0
    version: int = 0
    running_duration: str = ""
    controlled_resources: dict[str, str] = {}


class Job(Object, frozen=True):
    api: ClassVar[Api] = Api("batch.volcano.sh/v1alpha1", "Job", "jobs")
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def phase(self) -> str:
        return self.status.state.phase or "Pending"

    @property
    def finished(self) -> bool:
        return self.phase in FINAL_PHASES
