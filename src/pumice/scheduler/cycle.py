"""One pass of the configured actions over the gangs that are worth a try."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.placement import Placement
from pumice.scheduler.protocols import Arguments, SortKey
from pumice.scheduler.reasons import Blocker
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.tasks import Task


@dataclass(slots=True)
class Cycle:
    placement: Placement
    keeper: Keeper
    now: float
    gangs: list[Gang]
    budget: int
    """How many more placements to try. The core reads no clock, so a cycle is bounded by work."""
    blockers: dict[Gang, Blocker] = field(default_factory=dict)
    placed: list[Task] = field(default_factory=list)
    """To be bound."""
    unfinished: set[Gang] = field(default_factory=set)
    """The budget ran out before these had their turn."""

    def take_turns(
        self, gangs: Iterable[Gang], turn: Callable[[Gang], bool], admitting: bool = False
    ) -> None:
        """Again and again, give the best gang of the best queue a turn. A turn tells if it wants another."""
        tiers = self.placement.tiers
        lines: dict[QueueState, list[tuple[SortKey, Gang]]] = {}
        for gang in gangs:
            lines.setdefault(gang.queue, []).append((tiers.gang_key(gang), gang))
        for line in lines.values():
            heapq.heapify(line)
        queues = sorted((tiers.queue_key(queue, admitting), queue) for queue in lines)
        while queues and self.budget > 0:
            key, queue = heapq.heappop(queues)
            # Keys only rise, so a queue whose key still holds is the best one.
            if not queues or key == (key := tiers.queue_key(queue, admitting)):
                _, gang = heapq.heappop(lines[queue])
                if turn(gang):
                    heapq.heappush(lines[queue], (tiers.gang_key(gang), gang))
            if lines[queue]:
                heapq.heappush(queues, (key, queue))
        self.unfinished.update(gang for line in lines.values() for _, gang in line)


class Action(ABC):
    """A step of the cycle. Actions search; plugins judge."""

    arguments_type: ClassVar[type[Arguments]] = Arguments

    def __init__(self, arguments: Any) -> None:
        self.arguments = arguments

    @abstractmethod
    def run(self, cycle: Cycle) -> None: ...
