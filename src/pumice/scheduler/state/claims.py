"""What admitted gangs have been told that they may start with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api.quantity import Resources, add
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.tasks import CHARGED, Status


class Bid(NamedTuple):
    """All that admission reads of a gang, so that like gangs wait on one condition."""

    queue: QueueState
    priority: int
    amounts: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, gang: Gang, less: Resources) -> "Bid":
        return cls(gang.queue, gang.priority, tuple(sorted(gang.asks(less).items())))


@dataclass(slots=True)
class Account:
    """The totals of some gangs."""

    claimed: Resources = field(default_factory=dict)
    """Their `minResources`, met or not."""
    load: Resources = field(default_factory=dict)
    """What they have, and the part of their claims that no pod has taken up yet."""
    stranded: Resources = field(default_factory=dict)
    """What their pods request that no node can hold."""

    def add(self, other: "Account", sign: int = 1) -> None:
        add(self.claimed, other.claimed, sign)
        add(self.load, other.load, sign)
        add(self.stranded, other.stranded, sign)


_NOTHING = Account()
_NEVER_EVICTED = 2**31


class Claims:
    """Brought up to date when read: most moves are never followed by a vote."""

    def __init__(self) -> None:
        self.stale: dict[Gang, None] = {}
        self.followers: Sequence[dict[QueueState, None]] = ()
        """Each is told the queues whose gangs have changed."""
        self.version = 0
        self._booked: dict[Gang, tuple[QueueState, int, Account, Resources]] = {}
        self._by_queue: dict[QueueState, Account] = {}
        self._by_priority: dict[QueueState, dict[int, Account]] = {}
        self._unmet: Resources = {}

    def account(self, queue: QueueState) -> Account:
        self.refresh()
        return self._by_queue.get(queue, _NOTHING)

    def of(self, queue: QueueState) -> Resources:
        return self.account(queue).claimed

    def preemptible(self, bid: Bid, actions: Sequence[str]) -> Account:
        """The gangs of its queue that would have to make way for it."""
        total = Account()
        if "preempt" in actions or "gangpreempt" in actions:
            self.refresh()
            for priority, account in self._by_priority.get(bid.queue, {}).items():
                if priority < bid.priority:
                    total.add(account)
        return total

    @property
    def unmet(self) -> Resources:
        """The part of all claims that no pod has taken up yet."""
        self.refresh()
        return self._unmet

    def refresh(self) -> None:
        for gang in self.stale:
            old, new = self._booked.pop(gang, None), _entry(gang)
            if new:
                self._booked[gang] = new
            if old != new:
                if old:
                    self._book(*old, -1)
                if new:
                    self._book(*new, 1)
        self.stale.clear()

    def _book(self, queue: QueueState, priority: int, account: Account, unmet: Resources, sign: int) -> None:
        self.version += 1
        add(self._unmet, unmet, sign)
        if queue not in self._by_queue:
            self._by_queue[queue], self._by_priority[queue] = Account(), defaultdict(Account)
        levels = self._by_priority[queue]
        self._by_queue[queue].add(account, sign)
        levels[priority].add(account, sign)
        if levels[priority] == _NOTHING:
            del levels[priority]
        if not levels:
            del self._by_queue[queue], self._by_priority[queue]
        for follower in self.followers:
            follower[queue] = None


def _entry(gang: Gang) -> tuple[QueueState, int, Account, Resources] | None:
    claim, held = _claim(gang), gang.allocated
    stranded = gang.stranded if Status.PENDING in gang.tasks else {}
    if not (claim or held or stranded):
        return None
    unmet = {name: amount - held.get(name, 0) for name, amount in claim.items() if amount > held.get(name, 0)}
    add(load := dict(held), unmet)
    return (
        gang.queue,
        _NEVER_EVICTED if gang.reserves else gang.priority,
        Account(claim, load, stranded),
        unmet,
    )


def _claim(gang: Gang) -> Resources:
    if gang.reserves:
        return dict(gang.allocated)
    if gang.hold:
        return {}  # Its room is safe, and a claim would keep out the jobs that can run meanwhile.
    if not gang.admitted:
        return {}
    winding_down = gang.ran and gang.count(*CHARGED, Status.PENDING) < max(gang.min_member, 1)
    if winding_down or gang.hopeless or gang.overclaims:
        held = gang.allocated
        return {name: min(amount, held[name]) for name, amount in gang.min_resources.items() if name in held}
    return gang.min_resources
