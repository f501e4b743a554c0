import math
from dataclasses import dataclass
from typing import Any

from pumice.api.quantity import Resources, add
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.plugins.ceilings import Ahead, Ceilings, allocated, over_limit
from pumice.scheduler.plugins.rivals import Rivals, demands_of
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import Gang, QueueState, dominant_share, total_request
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.eligibility import gang_obstacle


@dataclass(frozen=True, slots=True)
class _Shares:
    epochs: tuple[int, int]
    deserved: dict[QueueState, Resources]


class Proportion(Plugin):
    """Share the cluster by weight among the queues that want it."""

    caps_devices = True
    votes_by_bid = True

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._cached: _Shares | None = None
        self._ceilings_at: tuple[tuple[int, int], Ceilings] | None = None
        self._rivals_at: tuple[tuple[int, int, int], Rivals] | None = None

    def fault(self, queue: QueueState) -> None:
        """Parents mean nothing here."""

    def ignored_guarantees(self, queue: QueueState) -> list[str]:
        return self.ceilings.ignored.get(queue, [])

    def fair_share(self, queue: QueueState) -> Resources:
        return self._shares.deserved.get(queue, {})

    def queue_key(self, queue: QueueState, admitting: bool) -> tuple[int, float]:
        if admitting:
            # A Job has no pods until it is admitted, so admission must take turns by what it claims.
            total = self.state.nodes.total
            taken = max(
                dominant_share(self.state.claims.of(queue), total), dominant_share(queue.allocated, total)
            )
            return -queue.priority, taken / queue.weight
        return -queue.priority, dominant_share(queue.allocated, self._shares.deserved.get(queue, {}))

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        ahead = Ahead(self._claims_ahead, Bid.of(gang, gang.prepaid))
        return self.ceilings.check([gang.queue], ahead, gang.asks(gang.prepaid), "admitted") or Vote.PERMIT

    def _claims_ahead(self, bid: Bid, queue: QueueState) -> Resources:
        claims = self.state.claims
        add(ahead := dict(claims.of(queue)), claims.preemptible(bid, self.state.actions).claimed, -1)
        return ahead

    def reclaimable(self, bid: Bid) -> Resources:
        state = self.state
        if not state.reclaims:
            return {}
        state.claims.refresh()
        epochs = (state.shares_epoch, state.nodes.epoch, state.claims.version)
        if not self._rivals_at or self._rivals_at[0] != epochs:
            self._rivals_at = epochs, Rivals(state, self.ceilings)
        return self._rivals_at[1].surplus(bid)

    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        if blocker := self.ceilings.check([queue], allocated, request, "in use"):
            return blocker
        deserved = self._shares.deserved.get(queue, {})
        if name := _first_excess(queue.allocated, request, deserved):
            share = f'Queue "{queue.name}" has a fair share of {amount_of(name, deserved)}'
            message = over_limit(share, name, queue.allocated, request, "in use")
            # A gang that may evict need not wait for room in the share.
            until = None if self.state.evicts else _ShareHolds(self, queue, name, request[name])
            return Blocker(Reason.UNSCHEDULABLE, message, until)
        return None

    def overuse(self, queue: QueueState) -> Blocker | None:
        deserved = self._shares.deserved.get(queue, {})
        if all(queue.allocated.get(name, 0) >= amount for name, amount in deserved.items()):
            return Blocker(Reason.UNSCHEDULABLE, f'Queue "{queue.name}" uses all of its fair share.')
        return None

    def may_reclaim(self, claim: Claim) -> bool:
        queue = claim.gang.queue
        return not _first_excess(queue.allocated, claim.request, self._shares.deserved.get(queue, {}))

    def borrower_key(self, queue: QueueState, claim: Claim) -> int | None:
        return 0 if _first_excess({}, queue.allocated, self._shares.deserved.get(queue, {})) else None

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim.rule is Rule.RECLAIM and victim.gang and self.borrower_key(victim.gang.queue, claim) is None:
            return Veto("their queue's fair share", whole_gang=True)
        return None

    def judge_victim(self, victim: Task, claim: Claim) -> Vote:
        return Vote.PERMIT if claim.rule is Rule.RECLAIM else Vote.ABSTAIN

    @property
    def _shares(self) -> _Shares:
        epochs = (self.state.shares_epoch, self.state.nodes.epoch)
        if not self._cached or self._cached.epochs != epochs:
            self._cached = _Shares(epochs, self._share_out(self.ceilings))
        return self._cached

    @property
    def ceilings(self) -> Ceilings:
        epochs = (self.state.queues_epoch, self.state.nodes.epoch)
        if not self._ceilings_at or self._ceilings_at[0] != epochs:
            self._ceilings_at = epochs, Ceilings(self.state)
        return self._ceilings_at[1]

    def _share_out(self, ceilings: Ceilings) -> dict[QueueState, Resources]:
        demands = demands_of(self.state)
        deserved: dict[QueueState, Resources] = {queue: {} for queue in demands}
        for name, total in self.state.nodes.total.items():
            if name != "pods":
                wants = {q: min(d[name], ceilings.of(q, name)) for q, d in demands.items() if name in d}
                floors = {q: min(ceilings.guarantee(q).get(name, 0), want) for q, want in wants.items()}
                for queue, amount in _water_fill(total, floors, wants).items():
                    deserved[queue][name] = amount
        _break_deadlock([q for q in demands if demands[q] != q.allocated], deserved, ceilings)
        return deserved


@dataclass(frozen=True, slots=True)
class _ShareHolds:
    """The condition that a queue's fair share has room for so much more."""

    plugin: Proportion
    queue: QueueState
    name: str
    amount: int

    def met(self) -> bool:
        taken, share = self.queue.allocated, self.plugin.fair_share(self.queue)
        # A queue that has nothing may be given more than its share, to break a deadlock.
        return not (taken and _first_excess(taken, {self.name: self.amount}, share))


def _water_fill(
    total: int, floors: dict[QueueState, int], wants: dict[QueueState, int]
) -> dict[QueueState, int]:
    """Give each queue `level × weight`, between its floor and its want, at the level that uses `total` up."""
    if sum(wants.values()) <= total:
        return wants
    bends = sorted(
        bend for q in wants for bend in ((floors[q] / q.weight, q.weight), (wants[q] / q.weight, -q.weight))
    )
    level, slope, given = 0.0, 0, float(sum(floors.values()))
    for at, change in bends:
        if given + slope * (at - level) >= total:
            level += (total - given) / slope if slope else 0
            break
        given, level, slope = given + slope * (at - level), at, slope + change
    # Rounding up leaves no GPU idle when there are eight for three queues.
    return {q: min(max(math.ceil(level * q.weight - 1e-6), floors[q]), wants[q]) for q in wants}


def _break_deadlock(
    waiting: list[QueueState], deserved: dict[QueueState, Resources], ceilings: Ceilings
) -> None:
    """If no waiting queue's share holds any of its gangs, nothing would ever start: let the oldest gang."""
    if len(waiting) < 2 or any(queue.allocated for queue in waiting):
        return
    stalled: list[tuple[Gang, Resources]] = []
    for queue in waiting:
        for gang in queue.gangs.values():
            pending, count = gang.having(Status.PENDING), max(gang.min_member - gang.counted.total(), 1)
            if not gang.admitted or gang.hopeless or len(pending) < count or gang_obstacle(gang):
                continue
            least, most = _bounds(pending, count)
            if not _first_excess({}, most, deserved[queue]):
                if len(most) > 1:  # Pods that request nothing start without ending the deadlock.
                    return
            elif not ceilings.check([queue], allocated, least, "in use"):
                stalled.append((gang, {name: min(n, ceilings.of(queue, name)) for name, n in most.items()}))
    if stalled:
        gang, need = min(
            stalled, key=lambda entry: (-entry[0].queue.priority, entry[0].created, entry[0].key)
        )
        share = deserved[gang.queue]
        share.update({name: max(amount, need.get(name, 0)) for name, amount in share.items()})


def _bounds(tasks: list[Task], count: int) -> tuple[Resources, Resources]:
    """The least and the most that so many of the tasks request, since other plugins choose which go first."""
    least, most = {}, {}
    for name in total_request(tasks):
        amounts = sorted(task.shape.request.get(name, 0) for task in tasks)
        least[name], most[name] = sum(amounts[:count]), sum(amounts[-count:])
    return least, most


def _first_excess(taken: Resources, request: Resources, limit: Resources) -> str | None:
    over = (name for name, amount in request.items() if taken.get(name, 0) + amount > limit.get(name, 0))
    return min((name for name in over if name != "pods"), default=None)
