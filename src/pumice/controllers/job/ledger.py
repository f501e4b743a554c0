"""What the controller must remember about a Job beyond its pods: JSON in `status.controlledResources`."""

from typing import Literal

from pumice.api import keys
from pumice.api.indexes import NONE, Indexes, decode_record
from pumice.api.meta import Struct
from pumice.api.volcano.batch import Action, Event, Job, JobStatus


class TaskLedger(Struct, frozen=True):
    created: Indexes = NONE
    """These have had a pod, so its absence is an eviction."""
    succeeded: Indexes = NONE
    doomed: Indexes = NONE
    """Their pods are to be deleted. No replacement is made until the index has left this set."""
    restarts: dict[int, Indexes] = {}
    """By how often each has caused a restart narrower than the Job."""
    completed: bool = False
    """TaskCompleted has been acted on."""
    excused: Indexes = NONE
    """Their pods failed under Volcano, which let the Job go on."""


class Timer(Struct, frozen=True):
    """An action that a policy has asked for. One without a timeout fires before it is ever stored."""

    event: Event
    action: Action
    since: int
    timeout: float = 0
    task: str = ""
    pods: Indexes = NONE
    free: bool = False
    """Pumice itself caused the event, so the action spends no retry."""

    @property
    def due(self) -> float:
        return self.since + self.timeout

    def cause(self, job_name: str) -> str:
        """Such as `pod train-worker-3 failed`."""
        match self.event:
            case Event.UNKNOWN:
                return "some pods run, and the rest of the gang cannot be placed"
            case Event.TASK_COMPLETED:
                return f"task {self.task} completed"
            case Event.TASK_FAILED:
                return f"the containers of task {self.task} keep restarting"
        one, many = _WHAT_HAPPENED[self.event]
        return f"{self.subject(job_name)} {one if len(self.pods) == 1 else many}"

    def subject(self, job_name: str) -> str:
        first = f"{job_name}-{self.task}-{next(iter(self.pods))}"
        return f"pod {first}" if len(self.pods) == 1 else f"{first} and {len(self.pods) - 1} more"


_WHAT_HAPPENED = {
    Event.POD_PENDING: ("is pending", "are pending"),
    Event.POD_FAILED: ("failed", "failed"),
    Event.POD_EVICTED: ("was evicted", "were evicted"),
}


class Ledger(Struct, frozen=True):
    version: Literal[1]
    job_version: int = 0
    """The `status.version` that it speaks of. Volcano raises that without knowing of the ledger."""
    tasks: dict[str, TaskLedger] = {}
    timers: tuple[Timer, ...] = ()
    command: str = ""
    """The UID of the last Command that was obeyed, which may not have been deleted yet."""
    listed: tuple[int, ...] = ()
    """The replicas of each task that the plugins' host lists were written for."""
    phase_since: int = 0
    """The status's `lastTransitionTime`. Volcano renews that with every write, and keeps the ledger."""


EMPTY = Ledger(version=1)


def read_ledger(job: Job) -> Ledger:
    """Raises ValueError for one that is damaged, or from a later version of Pumice."""
    text = job.status.controlled_resources.get(keys.LEDGER)
    ledger = decode_record(text, Ledger) if text else EMPTY
    if ledger.job_version != job.status.version:
        return Ledger(1, job.status.version)
    if ledger.phase_since in (0, phase_since(job.status)):
        return ledger
    # Volcano has run the Job since. The pods may all be others by now, so only the counts still hold.
    counts = {name: TaskLedger(restarts=t.restarts) for name, t in ledger.tasks.items() if t.restarts}
    return Ledger(1, job.status.version, counts, command=ledger.command)


def phase_since(status: JobStatus) -> int:
    return int(stamp.timestamp()) if (stamp := status.state.last_transition_time) else 0
