"""Grants holds, moves them to better nodes, and ends them."""

from collections import Counter

from pumice.api.quantity import Resources, add
from pumice.api.volcano.batch import Job
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.holding.line import Line
from pumice.scheduler.holding.site import Site, Survey, fits_empty_nodes
from pumice.scheduler.placing.placement import Miss, Placement
from pumice.scheduler.state.gangs import Gang, dominant_share, total_request
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.tasks import STARTED, Status, Task

_REVIEW_EVERY = 60.0
_REVIEW_AFTER_CHANGE = 5.0
_MOST_HELD = 0.5
"""The share of the cluster that holds may cover together. The first hold alone may be larger."""
_USING = STARTED | {Status.PLACED}


class Grants:
    def __init__(self, placement: Placement, line: Line) -> None:
        self.holds: dict[Gang, Hold] = {}
        self.changed = False
        """Other gangs should look again."""
        self._placement, self._state, self._line = placement, placement.state, line
        self._crowded_out: dict[Gang, float] = {}
        """First in their queues, but other holds leave them nothing. With when to look again."""

    def renew(self, firsts: list[Gang], now: float) -> None:
        """Give the first gang of each queue a hold if it needs one, or review the one that it has."""
        self._crowded_out = {g: at for g, at in self._crowded_out.items() if now < at and g in firsts}
        for gang in sorted(firsts, key=self._line.rank):
            if hold := gang.queue.hold:
                if hold.gang is not gang:
                    self.end(hold)
                elif hold.epoch != self._state.nodes.epoch:
                    self.review_soon(hold, now)
            if (hold := gang.hold) and now < hold.review_at:
                self.measure(hold)
            elif hold or (self.may_hold(gang) and not self._fits_now(gang)):
                self.choose(gang, now)

    def may_hold(self, gang: Gang) -> bool:
        ready_to = gang.admitted and not gang.count(Status.PIPELINED) and gang not in self._state.asking
        return ready_to and gang not in self._crowded_out and not self._placement.tiers.grouping.too_few(gang)

    def _fits_now(self, gang: Gang) -> bool:
        with self._placement.plan.attempt():
            return not isinstance(self._placement.place(gang, self._placement.pending(gang)), Miss)

    def choose(self, gang: Gang, now: float) -> None:
        """Holds never overlap, so none waits for another. One that ranks lower makes way."""
        placement, claim, rank = self._placement, claim_of(gang, self._placement, now), self._line.rank
        hold = gang.hold or Hold(gang, gang.queue)
        ahead = [other for other in self.holds.values() if rank(other.gang) < rank(gang)]
        behind = [other for other in self.holds.values() if rank(other.gang) > rank(gang)]
        possible = bool(claim.batch) and fits_empty_nodes(placement, claim.batch)
        site = None
        if possible and not self._too_much(claim.request, ahead):
            _lose_patience(hold, now)
            with placement.plan.attempt():
                for other in (hold, *behind):
                    placement.release(other.gang)
                site = Survey(placement, claim, hold).run()
        if not site:
            if gang.hold:
                self.end(hold)
            if possible and any(other.spots for other in ahead):
                self._crowded_out[gang] = now + _REVIEW_EVERY
            else:
                self._line.set_aside(gang, now)
            return
        self._grant(hold, site, claim)
        rows = set(hold.rows)
        for other in sorted(behind, key=lambda other: rank(other.gang)):
            ahead = [each for each in self.holds.values() if rank(each.gang) < rank(other.gang)]
            if other.gang.hold and (rows.intersection(other.rows) or self._too_much(other.request, ahead)):
                self.choose(other.gang, now)

    def _too_much(self, request: Resources, ahead: list[Hold]) -> bool:
        total, on_nodes = dict(request), [hold for hold in ahead if hold.spots]
        for hold in on_nodes:
            add(total, hold.request)
        return bool(on_nodes) and dominant_share(total, self._state.nodes.total) > _MOST_HELD

    def _grant(self, hold: Hold, site: Site, claim: Claim) -> None:
        gang, state = hold.gang, self._state
        self.changed |= hold.spots != site.spots or site.start > hold.start or not gang.hold
        for task in hold.stand_ins:
            state.move(task, Status.ABSENT)
        hold.stand_ins = [Task(task.pod, task.shape, None, task.role) for task, _ in site.spots]
        for task, (_, row) in zip(hold.stand_ins, site.spots, strict=True):
            state.move(task, Status.PIPELINED, row)
        if (in_the_way := frozenset(site.in_the_way)) != hold.in_the_way:
            hold.in_the_way, hold.stalled_since = in_the_way, claim.now
        hold.request, hold.spots, hold.start = claim.request, site.spots, site.start
        hold.epoch, hold.review_at = state.nodes.epoch, claim.now + _REVIEW_EVERY
        self._line.wakes.no_later(gang, hold.review_at)
        self.holds[gang] = gang.queue.hold = hold
        state.claims.stale[gang] = None
        self.measure(hold)

    def review_soon(self, hold: Hold, now: float) -> None:
        hold.review_at = min(hold.review_at, now + _REVIEW_AFTER_CHANGE)
        self._line.wakes.no_later(hold.gang, hold.review_at)

    def measure(self, hold: Hold) -> None:
        nodes = self._state.nodes
        held: dict[int, Resources] = {}
        for task, row in hold.spots:
            add(held.setdefault(row, {}), task.shape.request)
        hold.idle, hold.quota = {}, dict(hold.request)
        for row, amounts in held.items():
            own = [
                t for t in nodes.tasks[row] if t.status in _USING and t.gang and t.gang.queue is hold.queue
            ]
            for name, amount in amounts.items():
                idle = min(max(int(nodes.allocatable[name][row] - nodes.used[name][row]), 0), amount)
                hold.idle[name] = hold.idle.get(name, 0) + idle
                if idle < amount:
                    hold.quota[name] -= min(amount - idle, sum(t.shape.request.get(name, 0) for t in own))

    def end(self, hold: Hold) -> None:
        for task in hold.stand_ins:
            self._state.move(task, Status.ABSENT)
        del self.holds[hold.gang]
        hold.queue.hold = None
        self._state.claims.stale[hold.gang] = None
        self._state.woken |= dict.fromkeys(gang for gang in self._crowded_out if gang.group)
        self._crowded_out.clear()
        self.changed = True


def claim_of(gang: Gang, placement: Placement, now: float) -> Claim:
    batch = placement.tiers.grouping.batch(gang, placement.pending(gang))
    request = total_request(batch)
    return Claim(gang, batch, request, request, Rule.PREEMPT, now, Fallout(placement.state.store[Job]))


def _lose_patience(hold: Hold, now: float) -> None:
    """Pods that do not end count against their nodes. Patience doubles, so long jobs are outwaited too."""
    stalled = hold.in_the_way and all(task.status in STARTED for task in hold.in_the_way)
    if stalled and now >= hold.stalled_since + hold.patience:
        hold.strikes = Counter({t: n for t, n in hold.strikes.items() if t.status in STARTED})
        hold.strikes.update(hold.in_the_way)
        hold.stalled_since, hold.patience = now, 2 * hold.patience
