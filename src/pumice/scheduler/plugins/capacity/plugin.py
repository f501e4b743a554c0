"""Orders, limits and admits by `deserved`, `guarantee` and `capability`, and says who may reclaim."""

from typing import Annotated

from msgspec import Meta, field

from pumice.api.quantity import Resources, add
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.plugins.capacity.quotas import Quotas
from pumice.scheduler.plugins.capacity.tree import Rollup, Tree
from pumice.scheduler.plugins.ceilings import Ahead
from pumice.scheduler.protocols import Arguments, Plugin, SortKey, Vote
from pumice.scheduler.reasons import Blocker
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class CapacityArguments(Arguments, frozen=True):
    levels: Annotated[int, Meta(ge=0)] = field(default=0, name="ancestorReclaimLevel")
    """How many of a queue's ancestors count in reclaim."""
    caps_devices: bool = field(default=True, name="capacity.DynamicResourceAllocationEnable")
    """Whether `deviceclass/<class>` in a queue's `capability` caps its devices."""
    consumable: bool = field(default=True, name="capacity.DRAConsumableCapacityEnable")
    """No effect: a claim for consumable capacity waits as `Unsupported`."""


class Capacity(Plugin):
    """A queue may borrow what is idle, and gives it back to one that has less than it deserves."""

    arguments_type = CapacityArguments
    votes_by_bid = True

    def __init__(self, arguments: CapacityArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._levels = arguments.levels
        self.caps_devices = arguments.caps_devices
        self._epochs = (-1, -1)
        self._cached: Quotas | None = None

    @property
    def quotas(self) -> Quotas:
        state = self.state
        epochs = (state.queues_epoch, state.nodes.epoch)
        if not self._cached or self._epochs != epochs:
            if self._cached and self._epochs[0] == state.queues_epoch:
                tree = self._cached.tree
            else:
                tree = Tree(state.queues, self.switches.get("enableHierarchy", False))
            self._epochs, self._cached = epochs, Quotas(state, tree)
        return self._cached

    def fault(self, queue: QueueState) -> str | None:
        tree = self.quotas.tree
        if queue.gangs and tree.has_children(queue) and queue not in tree.faults:
            return f'Queue "{queue.name}" has child queues, and only a queue without any can run jobs.'
        return tree.faults.get(queue)

    def ignored_guarantees(self, queue: QueueState) -> list[str]:
        return self.quotas.ceilings.ignored.get(queue, [])

    def queue_key(self, queue: QueueState, admitting: bool) -> SortKey:
        quotas = self.quotas
        # A Job has no pods until it is admitted, so admission takes turns by what is claimed too.
        taken = quotas.load if admitting else quotas.used
        # Names keep a branch together, so that two queues compare where their paths part.
        above = [(quotas.share(q, taken(q)), q.name) for q in reversed(quotas.tree.line(queue)[1:-1])]
        return -queue.priority, (*above, (quotas.share(queue, taken(queue)),))

    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        quotas = self.quotas
        return quotas.ceilings.check(quotas.tree.line(queue), quotas.used, request, "in use")

    # Admission

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        quotas, ahead = self.quotas, Ahead(self._claims_ahead, Bid.of(gang, gang.prepaid))
        line = quotas.tree.line(gang.queue)
        return quotas.ceilings.check(line, ahead, gang.asks(gang.prepaid), "admitted") or Vote.PERMIT

    def reclaimable(self, bid: Bid) -> Resources:
        quotas = self.quotas
        return self._lent(bid, quotas.tree.root, quotas.borrowed_load)

    def _claims_ahead(self, bid: Bid, queue: QueueState) -> Resources:
        quotas, state = self.quotas, self.state
        ahead = dict(quotas.claimed(queue))
        add(ahead, state.claims.preemptible(bid, state.actions).claimed, -1)
        if queue is not bid.queue:
            add(ahead, self._lent(bid, queue, quotas.borrowed_claims), -1)
        return ahead

    def _lent(self, bid: Bid, top: QueueState, borrowed: Rollup) -> Resources:
        """What the bid could reclaim from the queues under `top`."""
        line = self.quotas.tree.line(bid.queue)
        holder = self.state.reclaims and self._entitled(bid.queue, dict(bid.amounts), self.quotas.load)
        if not holder or line.index(holder) >= line.index(top):
            return {}
        add(lent := dict(borrowed(top)), borrowed(holder), -1)
        return lent

    # Reclaim. What a queue could reclaim for is safe from reclaim, so no two take from each other in turn.

    def may_reclaim(self, claim: Claim) -> bool:
        return self._entitled(claim.gang.queue, claim.request, self.quotas.used) is not None

    def borrower_key(self, queue: QueueState, claim: Claim) -> SortKey | None:
        quotas = self.quotas
        ours, theirs = quotas.tree.line(claim.gang.queue), quotas.tree.line(queue)
        # What an ancestor deserves gives no right against its other descendants.
        if self._levels and self._entitled(claim.gang.queue, claim.request, quotas.used) in theirs:
            return None
        excess = quotas.excess(queue) & claim.request.keys()
        kinship = sum(above in ours for above in theirs)
        return not excess, -kinship, not any("/" in name for name in excess)

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim.rule is not Rule.RECLAIM or not victim.gang:
            return None
        quotas, uses = self.quotas, victim.gang.allocated.keys()
        ours = quotas.tree.line(claim.gang.queue)
        theirs = [queue for queue in quotas.tree.line(victim.gang.queue) if queue not in ours]
        for queue in theirs[: self._levels + 1] or [victim.gang.queue]:
            # The whole gang is judged, or a launcher without GPUs would be anyone's to take.
            judged = uses & quotas.deserved(queue).keys()
            if judged and not judged & quotas.excess(queue) & claim.request.keys():
                return Veto("what their queue deserves", whole_gang=True)
        for queue in theirs:
            used = quotas.used(queue)
            for name, least in quotas.ceilings.guarantee(queue).items():
                if 0 <= used.get(name, 0) - least < victim.shape.request.get(name, 0):
                    return Veto(f'the guarantee of queue "{queue.name}"')
        return None

    def judge_victim(self, victim: Task, claim: Claim) -> Vote:
        return Vote.PERMIT if claim.rule is Rule.RECLAIM else Vote.ABSTAIN

    def _entitled(self, queue: QueueState, request: Resources, taken: Rollup) -> QueueState | None:
        """The queue, or its nearest ancestor within `ancestorReclaimLevel`, that deserves this much more."""
        quotas = self.quotas
        line = quotas.tree.line(queue)[:-1][: self._levels + 1]
        return next((each for each in line if quotas.covers(each, taken(each), request)), None)
