"""What came of a replay. Instants are seconds since its start, and amounts are cores, bytes or devices."""

from enum import StrEnum

from pumice.api.meta import Struct

Amounts = dict[str, float]
"""By resource name."""


class Ending(StrEnum):
    AT_REST = "AtRest"
    """Nothing but retries remained."""
    UNTIL = "Until"
    LOOP = "Loop"
    """A pod was replaced over and over, and nothing else happened."""


class PodOutcome(Struct, frozen=True, omit_defaults=False):
    """One pod. Its replacement has the same name and an entry of its own, later in the list."""

    namespace: str
    name: str
    node: str | None
    """None if it was never placed."""
    job: str | None
    """The name of its job, in the same namespace. None for a pod of another scheduler."""
    queue: str | None
    requests: Amounts
    created: float
    placed: float | None
    ended: float | None
    phase: str
    """Pending, Running, Succeeded, Failed, Evicted or Deleted."""
    reason: str = ""
    message: str = ""
    """Why it was never placed, or why it was evicted."""


class JobOutcome(Struct, frozen=True, omit_defaults=False):
    """What a user submitted: a Job, a PodGroup, a Deployment or the like, or a lone pod."""

    kind: str
    namespace: str
    name: str
    queue: str
    pods: int
    arrived: float
    started: float | None
    """When its first pods were placed."""
    ended: float | None
    wait: float | None
    """None if it never started, or ran before the replay began."""
    evictions: int
    runs: tuple[tuple[float, float], ...]
    """From when to when any of its pods held a node. The last may be cut off by the replay's end."""
    reason: str = ""
    message: str = ""
    """Why it never started."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.namespace, self.name, self.kind


class Waits(Struct, frozen=True, omit_defaults=False):
    """Of the jobs that started. None if none did."""

    median: float | None = None
    p95: float | None = None
    worst: float | None = None


class QueueSummary(Struct, frozen=True, omit_defaults=False):
    name: str
    jobs: int
    never_started: int
    evictions: int
    waits: Waits
    share: Amounts
    """Its part of all that the queues were allocated over time, from 0 to 1."""


class Summary(Struct, frozen=True, omit_defaults=False):
    nodes: int
    jobs: int
    started: int
    never_started: int
    evictions: int
    makespan: float
    """Until the last pod was placed or ended."""
    waits: Waits
    allocation: Amounts
    """The mean part of the nodes' allocatable that pods held, from 0 to 1."""
    queues: tuple[QueueSummary, ...]


class Allocation(Struct, frozen=True, omit_defaults=False):
    """Of one resource over time. Each value holds from its time until the next, and the last to the end."""

    resource: str
    times: list[float]
    capacity: list[float]
    queues: dict[str, list[float]]
    """Pods of other schedulers are under the empty name."""


class Outcome(Struct, frozen=True, omit_defaults=False):
    configuration: str
    """What to call the scheduler configuration, such as its file's name."""
    start: str
    """RFC 3339."""
    duration: float
    ending: Ending
    summary: Summary
    jobs: tuple[JobOutcome, ...]
    pods: tuple[PodOutcome, ...]
    allocation: Allocation
    """Of the main resource: the device that pods ask for most, or else CPU."""
    notes: tuple[str, ...] = ()
    """Where the replay had to differ from a cluster."""


class Shift(Struct, frozen=True, omit_defaults=False):
    """One job's wait under two configurations. None means that it never started."""

    kind: str
    namespace: str
    name: str
    queue: str
    before: float | None
    after: float | None


class Comparison(Struct, frozen=True, omit_defaults=False):
    baseline: str
    configuration: str
    sooner: int
    later: int
    """How many jobs start sooner or later than under the baseline."""
    gains: tuple[Shift, ...]
    losses: tuple[Shift, ...]
    """The greatest first."""
