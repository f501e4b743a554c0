"""Jobs: tasks of pods that start together and share a lifecycle."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from enum import IntEnum, StrEnum, auto
from typing import ClassVar

import msgspec

from pumice.api.indexes import MOST_PODS
from pumice.api.meta import Api, FinalizedMeta, Json, Key, Object, OwnerReference, Struct, key_of
from pumice.api.times import parse_duration
from pumice.api.volcano.scheduling import NetworkTopology

LIVE_PHASES = ("Pending", "Running", "Restarting")
ENDING_PHASES = {"Aborting": "Aborted", "Completing": "Completed", "Terminating": "Terminated"}
"""Each becomes the other once no pod is left running."""
FINAL_PHASES = ("Completed", "Failed", "Terminated")


class Event(StrEnum):
    POD_PENDING = "PodPending"
    POD_FAILED = "PodFailed"
    POD_EVICTED = "PodEvicted"
    TASK_COMPLETED = "TaskCompleted"
    TASK_FAILED = "TaskFailed"
    UNKNOWN = "Unknown"


class Scope(IntEnum):
    POD = auto()
    PARTITION = auto()
    TASK = auto()
    JOB = auto()


class Action(StrEnum):
    RESTART_POD = "RestartPod"
    RESTART_PARTITION = "RestartPartition"
    RESTART_TASK = "RestartTask"
    RESTART_JOB = "RestartJob"
    ABORT_JOB = "AbortJob"
    RESUME_JOB = "ResumeJob"
    TERMINATE_JOB = "TerminateJob"
    COMPLETE_JOB = "CompleteJob"

    @property
    def scope(self) -> Scope:
        return Scope.JOB if self.endswith("Job") else Scope[self.name.removeprefix("RESTART_")]


class Policy(Struct, frozen=True):
    """Its fields are plain text, so that a Job with a misspelt one can be read and told so."""

    action: str = ""
    event: str = ""
    events: tuple[str, ...] = ()
    exit_code: int | None = None
    timeout: str = ""

    @property
    def all_events(self) -> tuple[str, ...]:
        return (self.event, *self.events) if self.event else self.events

    @property
    def delay(self) -> float:
        return max(parse_duration(self.timeout), 0) if self.timeout else 0


class DependsOn(Struct, frozen=True):
    name: tuple[str, ...] = ()
    iteration: str = ""


class PartitionPolicy(Struct, frozen=True):
    total_partitions: int = 0
    partition_size: int = 0
    min_partitions: int = 0
    network_topology: NetworkTopology | None = None


class Task(Struct, frozen=True):
    name: str = ""
    replicas: int = 0
    min_available: int | None = None
    max_retry: int = 0
    template: Json = {}
    topology_policy: str = ""
    policies: tuple[Policy, ...] = ()
    depends_on: DependsOn | None = None
    partition_policy: PartitionPolicy | None = None

    @property
    def minimum(self) -> int:
        if self.min_available is not None:
            return self.min_available
        partitions = self.partition_policy
        return (partitions.min_partitions * partitions.partition_size if partitions else 0) or self.replicas


class JobVolume(Struct, frozen=True):
    mount_path: str = ""
    volume_claim_name: str = ""
    volume_claim: Json | None = None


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
    running_estimate: str = ""
    policies: tuple[Policy, ...] = ()
    plugins: dict[str, tuple[str, ...] | None] = {}
    raw_volumes: tuple[Json, ...] = msgspec.field(default=(), name="volumes")

    def tasks(self) -> tuple[Task, ...]:
        return msgspec.convert(self.raw_tasks, tuple[Task, ...])

    def volumes(self) -> tuple[JobVolume, ...]:
        return msgspec.convert(self.raw_volumes, tuple[JobVolume, ...])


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
    metadata: FinalizedMeta = FinalizedMeta()
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def phase(self) -> str:
        return self.status.state.phase or "Pending"

    @property
    def finished(self) -> bool:
        return self.phase in FINAL_PHASES


def owning_job(child: Object | None) -> OwnerReference | None:
    owner = child.controller if child else None
    return owner if owner and owner.kind == "Job" and owner.api_version == Job.api.api_version else None


def job_of(child: Object, jobs: Mapping[Key, Job]) -> Job | None:
    owner = owning_job(child)
    job = jobs.get(key_of(child.namespace, owner.name)) if owner else None
    return job if owner and job and job.uid == owner.uid else None


def eviction_scope(job: Job, task: str) -> Scope:
    """How much the Job's policies may take down, now or after a timeout, if a pod of the task is evicted.

    The pod may end as failed, its replacement may stay pending, and its peers may fail for want of it.
    """
    scopes = [Scope.POD, *_scopes(job.spec.policies, Event.UNKNOWN)]
    for raw in job.spec.raw_tasks:
        try:
            policies = (*msgspec.convert(raw.get("policies") or (), tuple[Policy, ...]), *job.spec.policies)
        except ValueError:
            return Scope.JOB
        failures = [*_scopes(policies, Event.POD_FAILED), *_scopes(policies, Event.TASK_FAILED)]
        if raw.get("name") == task:
            timed = [policy for policy in policies if policy.timeout]
            scopes += [*failures, *_scopes(policies, Event.POD_EVICTED), *_scopes(timed, Event.POD_PENDING)]
        elif Scope.JOB in failures:
            return Scope.JOB
    return max(scopes)


def _scopes(policies: Iterable[Policy], event: Event) -> Iterator[Scope]:
    """Of the policies that can be the first to match the event."""
    for policy in policies:
        always = event in policy.all_events or "*" in policy.all_events
        matches = always or (event is Event.POD_FAILED and policy.exit_code is not None)
        if matches and policy.action in tuple(Action) and policy.action != Action.RESUME_JOB:
            scope = Action(policy.action).scope
            if event is not Event.UNKNOWN or scope is Scope.JOB:
                yield scope
        if always:
            return


def pod_name(job_name: str, task: str, index: int) -> str:
    return f"{job_name}-{task}-{index}"


def place_of(job_name: str, pod: Object) -> tuple[str, int] | None:
    """Task and index. They are read from the name, which unlike a label cannot be edited or shared."""
    task, _, index = pod.name.removeprefix(f"{job_name}-").rpartition("-")
    if index.isdecimal() and int(index) < MOST_PODS and pod.name == pod_name(job_name, task, int(index)):
        return task, int(index)
    return None
