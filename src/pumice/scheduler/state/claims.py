"""What admitted gangs have been told that they may start with."""

from collections import defaultdict

from pumice.api.quantity import Resources, add
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.tasks import CHARGED, Status


class Claims:
    """Totals of `minResources`, brought up to date when read: most moves are never followed by a vote."""

    def __init__(self) -> None:
        self.stale: dict[Gang, None] = {}
        self._booked: dict[Gang, tuple[str, Resources, Resources]] = {}
        self._by_queue: dict[str, Resources] = defaultdict(dict)
        self._unmet: Resources = {}

    def of(self, queue: QueueState) -> Resources:
        """The sum of the claims of the queue's gangs, met or not."""
        self.refresh()
        return self._by_queue.get(queue.name, {})

    @property
    def unmet(self) -> Resources:
        """The part of all claims that no pod has taken up yet."""
        self.refresh()
        return self._unmet

    def refresh(self) -> None:
        for gang in self.stale:
            if booked := self._booked.pop(gang, None):
                self._book(*booked, -1)
            if claim := _claim(gang):
                unmet = {name: max(amount - gang.allocated.get(name, 0), 0) for name, amount in claim.items()}
                self._booked[gang] = (gang.queue.name, claim, unmet)
                self._book(gang.queue.name, claim, unmet, 1)
        self.stale.clear()

    def _book(self, queue: str, claim: Resources, unmet: Resources, sign: int) -> None:
        add(self._by_queue[queue], claim, sign)
        add(self._unmet, unmet, sign)
        if not self._by_queue[queue]:
            del self._by_queue[queue]


def _claim(gang: Gang) -> Resources:
    if not gang.admitted:
        return {}
    winding_down = gang.ran and gang.count(*CHARGED, Status.PENDING) < max(gang.min_member, 1)
    if winding_down:
        return {name: min(amount, gang.allocated.get(name, 0)) for name, amount in gang.min_resources.items()}
    return gang.min_resources
