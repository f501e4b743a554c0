"""What an action is, and the cycle that it is given to work on."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.protocols import Arguments, SortKey
from pumice.scheduler.reasons import Blocker
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.waiting.waitlist import Waitlist


@dataclass(slots=True)
class Cycle:
    """What the steps of one cycle share."""

    placement: Placement
    keeper: Keeper
    waitlist: Waitlist
    now: float
    awake: list[Gang]
    gangs: list[Gang]
    """Those of them that nothing rules out."""
    budget: int
    """How many more placements to try. The core reads no clock, so a cycle is bounded by work."""
    blockers: dict[Gang, Blocker] = field(default_factory=dict)
    placed: list[Task] = field(default_factory=list)
    """To be bound."""
    unfinished: set[Gang] = field(default_factory=set)
    """The budget ran out before these had their turn."""

    def call_follower(self, gang: Gang) -> Gang | None:
        """After a gang's turn, the next of its line joins the cycle if it may fit too."""
        if follower := self.waitlist.wake_follower(gang):
            self.awake.append(follower)
            self.gangs.append(follower)
        return follower

    def take_turns(
        self, gangs: Iterable[Gang], turn: Callable[[Gang], Gang | None], admitting: bool = False
    ) -> None:
        """Again and again, give the best gang of the best queue a turn.

        A turn may name a gang of the same queue that wants one later: its own, or another.
        """
        tiers = self.placement.tiers
        lines: dict[QueueState, list[tuple[SortKey, Gang]]] = {}
        for gang in gangs:
            lines.setdefault(gang.queue, []).append((tiers.gang_key(gang), gang))
        if not lines:
            return
        for line in lines.values():
            heapq.heapify(line)
        rivals = len(lines) > 1
        queues = sorted((tiers.queue_key(queue, admitting) if rivals else (), queue) for queue in lines)
        while queues and self.budget > 0:
            key, queue = heapq.heappop(queues)
            # Keys only rise, so a queue whose key still holds is the best one.
            if not queues or key == (key := tiers.queue_key(queue, admitting)):
                _, gang = heapq.heappop(lines[queue])
                if later := turn(gang):
                    heapq.heappush(lines[queue], (tiers.gang_key(later), later))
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

    def deadlines(self, placement: Placement) -> list[float]:
        """When it wants a cycle even if no gang is awake."""
        return []
