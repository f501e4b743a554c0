"""What the planner and the plugins say to each other."""

from dataclasses import dataclass, field
from enum import StrEnum

from pumice.api.quantity import Resources
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task

EVICTABLE = (Status.BOUND, Status.RUNNING)


class Rule(StrEnum):
    PREEMPT = "preempt"
    """Within a queue."""
    RECLAIM = "reclaim"
    """From other queues."""
    SHUFFLE = "shuffle"
    """For nobody's sake. The claim names the victims' own gang, and has no batch."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A gang's bid for the room that its next batch needs."""

    gang: Gang
    batch: list[Task]
    request: Resources
    after: Resources
    """What the gang would have with it."""
    rule: Rule
    now: float
    fallout: Fallout = field(compare=False)
    by_gang: bool = False
    """For gangpreempt and gangreclaim, where a gang's minimum orders victims and does not protect them."""
    may_break_gangs: bool = True


@dataclass(frozen=True, slots=True)
class Veto:
    """Why a pod may not be evicted."""

    protection: str
    """Completes "protected by ...". It is shown on the waiting pod, so it must not change with time."""
    until: float | None = None
    whole_gang: bool = False
    """It holds for the pod's siblings too, so they are not asked about."""


GANG_MINIMUM = Veto("their gang's minMember")
NO_LOWER_PRIORITY = Veto("a priority that is not lower", whole_gang=True)
