"""Who may hold: in each queue, the first of the gangs that are overdue or, under fifo, of all that wait."""

import math

from pumice.runtime.timers import Timers
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.tasks import STARTED, Status
from pumice.scheduler.waiting.eligibility import gang_obstacle, too_big

Rank = tuple[int, float, str]
_PODS_AWAITED = 30.0
_SET_ASIDE_FOR = 60.0


def is_fifo(queue: QueueState) -> bool:
    return queue.object is not None and queue.object.spec.dequeue_strategy == "fifo"


class Line:
    def __init__(self, placement: Placement) -> None:
        self.wakes = Timers[Gang]()
        self.queues: dict[QueueState, dict[Gang, Rank]] = {}
        self._placement = placement
        self._firsts: dict[QueueState, Gang] = {}
        self._aside = Timers[Gang]()
        self._podless = Timers[Gang]()

    @property
    def empty(self) -> bool:
        """Nobody is in line or about to be, as in most clusters."""
        return not (self.queues or self.wakes.next() or self._aside.next() or self._podless.next())

    def rank(self, gang: Gang) -> Rank:
        """By priority, and then by how long it has been entitled to hold."""
        return -gang.priority, self._since(gang), gang.key

    def see(self, gang: Gang, now: float) -> None:
        """The gang is about to be tried."""
        if now < (since := self._since(gang)):
            if since < math.inf and not gang.whole:
                self.wakes.no_later(gang, since)
        elif self._waits(gang):
            line, rank = self.queues.setdefault(gang.queue, {}), self.rank(gang)
            if line.get(gang) != rank:
                line[gang] = rank
                self._firsts.pop(gang.queue, None)

    def first(self, queue: QueueState, now: float) -> Gang | None:
        while line := self.queues.get(queue):
            gang = self._firsts.get(queue) or self._firsts.setdefault(queue, min(line, key=line.__getitem__))
            if gang.queue is queue and self._since(gang) <= now and self._waits(gang):
                return gang
            del line[gang], self._firsts[queue]
        self.queues.pop(queue, None)
        return None

    def set_aside(self, gang: Gang, now: float) -> None:
        """Waiting would not help it as things are, so the next one moves up."""
        self._aside.set(gang, now + _SET_ASIDE_FOR)
        self.wakes.no_later(gang, now + _SET_ASIDE_FOR)

    def await_pods(self, gang: Gang, now: float) -> None:
        """It stays first while its pods are created, or the whole line would be admitted behind it."""
        self._podless.set(gang, now + _PODS_AWAITED)
        self.wakes.no_later(gang, now + _PODS_AWAITED)

    def forget(self, gang: Gang) -> None:
        """Its deadline may be days away, and would keep it in memory until then."""
        self.wakes.cancel(gang)

    def pop_due(self, now: float) -> list[Gang]:
        lapsed = [*self._aside.pop_due(now), *self._podless.pop_due(now), *self.wakes.pop_due(now)]
        return [gang for gang in lapsed if self._placement.state.gangs.get(gang.key) is gang]

    def _since(self, gang: Gang) -> float:
        if gang.reserves:
            return math.inf
        if is_fifo(gang.queue):
            return gang.created
        plugins = self._placement.tiers.deadlines
        return min(plugin.deadline(gang) for plugin in plugins) if plugins else math.inf

    def _waits(self, gang: Gang) -> bool:
        if gang.count(*STARTED, Status.PLACED) or self._aside.get(gang) or gang_obstacle(gang):
            return False
        if not gang.admitted:
            return not too_big(gang, self._placement.state)
        if gang.count(Status.PENDING, Status.PIPELINED) and not self._placement.tiers.grouping.too_few(gang):
            return True
        return not gang.ran and self._podless.get(gang) is not None
