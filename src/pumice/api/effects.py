"""What the core asks a driver to do, and what the driver reports back.

Effects come in chains. A step runs only if the one before it succeeded.
Those that are made for every pod are Structs, which are much quicker to build than frozen dataclasses.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto

from msgspec import Struct

from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Document, Json, Kind, Object
from pumice.api.times import format_duration

LARGEST_REPLY = 10 * 2**20


class Lane(IntEnum):
    """Which writes go first when the API server is the bottleneck."""

    BIND = 0
    CONTROL = 1
    REPORT = 2
    EVENT = 3


class Ground(StrEnum):
    """The rule by which Pumice removes a pod."""

    PREEMPT = auto()
    RECLAIM = auto()
    GANGPREEMPT = auto()
    GANGRECLAIM = auto()
    SHUFFLE = auto()
    BACKFILL = auto()
    GANG_RELEASE = auto()
    LATE_BIND = auto()
    JOB_POLICY = auto()
    JOB_END = auto()
    JOB_SCALE_DOWN = auto()
    MIGRATION = auto()
    DESCHEDULER = auto()

    @property
    def is_its_jobs(self) -> bool:
        """The pod's own Job removes it, and not the scheduler."""
        return self in (Ground.JOB_POLICY, Ground.JOB_END, Ground.JOB_SCALE_DOWN)


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a pod is removed, for the log and the metrics."""

    rule: Ground
    detail: str = ""
    plugin: str = ""


class Bind(Struct, frozen=True):
    """Post a Binding, guarded by the pod's UID."""

    pod: Pod
    node: str
    annotations: dict[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Create:
    """Create an object; the driver fills in `apiVersion` and `kind`.

    AlreadyExists is a success only if what exists has the same controller, by UID, or neither has one.
    """

    kind: Kind
    body: Json
    ssh_keys: bool = False
    """Have the driver add a new key pair to this Secret, since the core draws no random number."""


@dataclass(frozen=True, slots=True)
class Patch:
    """Apply a JSON merge patch to the object of the target's UID. A namesake makes it a conflict."""

    target: Object
    body: Json
    subresource: str = ""
    guarded: bool = False
    """Fail with a conflict if the object has changed since `target` was read."""
    strategic: bool = False
    """Merge `conditions` by type. Only built-in kinds can."""
    lane: Lane = Lane.CONTROL
    owner: str = ""
    """For a target known only by name: the UID that must control it. Another's object makes it a conflict."""

    @property
    def document(self) -> Json:
        """The body with its preconditions, as the API server takes it."""
        metadata = dict(self.body.get("metadata", {}))
        if self.target.uid:
            metadata["uid"] = self.target.uid
        if self.guarded:
            metadata["resourceVersion"] = self.target.metadata.resource_version
        return {**self.body, "metadata": metadata}


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete the object of the target's UID. It is a success if that is already gone."""

    target: Object
    grace_seconds: int | None = None
    propagation: str = "Background"
    owner: str = ""
    """For a target known only by name: the UID that must control it. Another's object counts as gone."""
    cause: Cause | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Evict:
    """Evict the pod of the target's UID through the Eviction API. A budget's refusal fails with 429.

    It is a success, and nothing is sent, if that pod is gone or terminating already.
    """

    target: Pod
    options: Json | None = None
    """DeleteOptions."""
    cause: Cause | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Read:
    """Read an object past the cache, into `Result.found`. It is a success if there is none."""

    target: Object


@dataclass(frozen=True, slots=True)
class ReadAll:
    """Read every object of a kind past the cache, whole, into `Result.documents`."""

    kind: Kind


@dataclass(frozen=True, slots=True)
class ConfirmGone:
    """Read past the cache, and fail with a conflict if the object of the target's UID still exists."""

    target: Object


class Record(Struct, frozen=True):
    """Queue an event. The chain does not wait for it, and it cannot fail."""

    target: Object
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """POST to an extender or Prometheus. The outcome goes into `Result.replies`, and never fails a chain."""

    url: str = field(repr=False)
    body: bytes = field(repr=False)
    timeout: float
    """For the whole call."""
    read_reply: bool = True
    content_type: str = "application/json"
    verify_tls: bool = True


@dataclass(frozen=True, slots=True)
class NoReply:
    """Why a `Call` gave nothing to read."""

    why: str
    status: int = 0
    """The HTTP status, or 0 if none came."""

    @staticmethod
    def late(call: Call) -> "NoReply":
        return NoReply(f"no answer within {format_duration(call.timeout)}")

    @staticmethod
    def refused(status: int) -> "NoReply":
        return NoReply(f"it answered with HTTP status {status}", status)

    @staticmethod
    def too_large() -> "NoReply":
        return NoReply(f"its reply is larger than {LARGEST_REPLY // 2**20} MiB", 200)


@dataclass(frozen=True, slots=True)
class WakeAt:
    """Reconcile this key again at that time. Never reaches a driver."""

    time: float


Request = Bind | Create | Patch | Delete | Evict | Read | ReadAll | ConfirmGone


@dataclass(frozen=True, slots=True)
class Together:
    """Run all of these at once. The step succeeds if they all do."""

    effects: Sequence[Request | Record | Call]


Step = Request | Record | Together
Effect = Step | WakeAt


def effects_of(step: Step) -> Sequence[Request | Record | Call]:
    return step.effects if isinstance(step, Together) else (step,)


class Chain(Struct, frozen=True, eq=False):
    component: str
    key: Hashable
    """What the component needs to recognise the result."""
    steps: Sequence[Step]


@dataclass(frozen=True, slots=True)
class Failure:
    request: Request
    status: int
    """The HTTP status, or 0 if no reply came."""
    message: str

    @property
    def conflict(self) -> bool:
        return self.status == 409

    @property
    def in_doubt(self) -> bool:
        """The write may have happened all the same."""
        return self.status in (0, 408) or self.status >= 500


@dataclass(slots=True)
class Result:
    """How far a chain got."""

    chain: Chain
    failure: Failure | None = None
    """The first request that failed."""
    versions: dict[Kind, int] = field(default_factory=dict)
    """The highest resourceVersion that a Create or Patch came back with, by kind."""
    deleted: list[Object] = field(default_factory=list)
    """The targets of the Deletes and Evicts that succeeded."""
    found: Object | None = None
    documents: Sequence[tuple[Object, Document]] = ()
    replies: dict[Call, bytes | NoReply] = field(default_factory=dict)

    def done(self) -> Iterator[Request | Record | Call]:
        """The effects of the steps that succeeded."""
        for effects in map(effects_of, self.chain.steps):
            if self.failure and any(effect is self.failure.request for effect in effects):
                return
            yield from effects

    def evictions(self) -> Iterator[tuple[Pod, Cause]]:
        """The unfinished pods that were removed for a cause, also in a step that failed."""
        gone = {each.uid for each in self.deleted}
        for step in self.chain.steps if gone else ():
            for effect in effects_of(step):
                if isinstance(effect, Delete | Evict) and effect.cause and effect.target.uid in gone:
                    pod = effect.target
                    if isinstance(pod, Pod) and not pod.finished:
                        yield pod, effect.cause
