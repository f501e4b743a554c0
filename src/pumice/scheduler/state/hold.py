"""Room and quota that are kept for a waiting gang as they free."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pumice.api.quantity import Resources
from pumice.scheduler.state.tasks import Task

if TYPE_CHECKING:
    from pumice.scheduler.state.gangs import Gang, QueueState

FIRST_PATIENCE = 3600.0


@dataclass(slots=True, eq=False)
class Hold:
    gang: "Gang"
    queue: "QueueState"
    request: Resources = field(default_factory=dict)
    spots: list[tuple[Task, int]] = field(default_factory=list)
    """Empty while it is quota that the gang lacks."""
    stand_ins: list[Task] = field(default_factory=list)
    """PIPELINED on the spots, in no gang: filters see them, but no queue pays for room that others use."""
    start: float = math.inf
    """When the pods in the way will have ended, if that is known."""
    idle: Resources = field(default_factory=dict)
    """The part of the held room that is free."""
    quota: Resources = field(default_factory=dict)
    """What its queue must have to spare, beyond what the queue's pods in the way will give back."""
    review_at: float = 0.0
    epoch: int = 0
    """Of the nodes, when the spots were chosen."""
    in_the_way: frozenset[Task] = frozenset()
    stalled_since: float = 0.0
    patience: float = FIRST_PATIENCE
    strikes: Counter[Task] = field(default_factory=Counter)
    """How often each pod has outlasted the hold's patience."""

    @property
    def rows(self) -> list[int]:
        return sorted({row for _, row in self.spots})
