"""Grants, reviews and ends holds. They follow from the objects alone, so a restart brings them back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pumice.api.quantity import Resources, add
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.holding import backfill
from pumice.scheduler.holding.line import Line, is_fifo
from pumice.scheduler.holding.site import Site, Survey, fits_empty_nodes
from pumice.scheduler.placing.placement import Miss, Placement
from pumice.scheduler.placing.placer import RoomFor
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang, dominant_share, total_request
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.tasks import STARTED, Status, Task

_REVIEW_EVERY = 60.0
_REVIEW_AFTER_CHANGE = 5.0
_MOST_HELD = 0.5
"""The share of the cluster that holds may cover together. The first hold alone may be larger."""


class Keeper:
    def __init__(self, placement: Placement) -> None:
        self.holds: dict[Gang, Hold] = {}
        self.line = Line(placement)
        self._placement, self._state = placement, placement.state
        self._crowded_out: dict[Gang, float] = {}
        """First in their queues, but other holds leave them nothing. With when to look again."""
        self._firsts: set[Gang] = set()
        self._fillers: dict[Gang, None] = {}
        """Admitted only because they could be backfilled."""
        self._changed = False

    def review(self, now: float) -> bool:
        """Between cycles: end stale holds, and wake who is due. Tells whether others should look again."""
        if self.line.empty and not (self.holds or self._firsts or self._changed):
            return False
        for gang, hold in list(self.holds.items()):
            intact = all(task.status is Status.PIPELINED for task in hold.stand_ins)
            if not intact or gang.count(Status.PIPELINED) or self.line.first(hold.queue, now) is not gang:
                self._end(hold)
                self._firsts.discard(gang)
        woken = self.line.pop_due(now)
        firsts = self._first_of_each(now)
        woken += [gang for gang in firsts if gang not in self._firsts]
        self._firsts = set(firsts)
        self._state.woken |= dict.fromkeys(woken)
        changed, self._changed = self._changed, False
        return changed

    def due(self) -> float | None:
        return 0 if self._changed else self.line.wakes.next()

    def end_all(self) -> None:
        for hold in list(self.holds.values()):
            self._end(hold)

    def prepare(self, gangs: list[Gang], now: float) -> None:
        """Before any gang has its turn, so that none takes room that is about to be held."""
        for gang in gangs:
            self.line.see(gang, now)
        firsts = self._first_of_each(now)
        self._crowded_out = {g: at for g, at in self._crowded_out.items() if now < at and g in firsts}
        for gang in sorted(firsts, key=self.line.rank):
            if hold := gang.queue.hold:
                if hold.gang is not gang:
                    self._end(hold)
                elif hold.epoch != self._state.nodes.epoch:
                    self._review_soon(hold, now)
            if (hold := gang.hold) and now < hold.review_at:
                self._measure(hold)
            elif hold or (self._may_hold(gang) and not self._fits_now(gang)):
                self._choose(gang, now)
        self._fillers = {g: None for g in self._fillers if self.holds and g.group and not g.ran}

    def refuse_admission(self, gang: Gang, now: float) -> Blocker | None:
        """A Job has no pods until it is admitted, so a full cluster must not keep out one that may hold."""
        tiers, first = self._placement.tiers, self.line.first(gang.queue, now)
        if first is gang:
            blocker = tiers.refuse_admission(gang, despite_room=True)
            if not blocker:
                self.line.await_pods(gang, now)
            elif not tiers.limit_ahead(gang, {}):
                self.line.set_aside(gang, now)  # Not its queue's refusal, so the others need not wait.
            return blocker
        if first and not first.admitted and not (gang.prepaid and gang.asks(gang.prepaid).keys() <= {"pods"}):
            return Blocker(Reason.QUOTA, f"Not admitted before PodGroup {first.key}, which {_why(first)}.")
        blocker = tiers.refuse_admission(gang)
        if blocker and self._could_fill(gang, now) and not tiers.refuse_admission(gang, despite_room=True):
            self._fillers[gang] = None
            return None
        return blocker

    def place(self, gang: Gang, line: Sequence[Task], miss: Miss, now: float) -> list[Task] | Miss:
        """After a miss: try the room that is held for this gang, or that others' holds would let it use."""
        if not self.holds:
            return miss
        placement, own = self._placement, gang.hold
        if own and _spots_hold(own) and not placement.tiers.limit(gang.queue, own.request):
            with placement.plan.attempt() as attempt:
                if placement.occupy(own.spots, Status.PLACED) and placement.tiers.grouping.ready(gang):
                    attempt.keep()
                    return [task for task, _ in own.spots]
        others = [hold for hold in self.holds.values() if hold is not own]
        outranked = [hold for hold in others if hold.gang.priority < gang.priority]
        if outranked and (placed := backfill.place_despite(placement, outranked, gang, line)):
            for hold in outranked:
                self._review_soon(hold, now)
            return placed
        end = backfill.gone_by(placement, gang, now)
        lenders = [hold for hold in others if hold not in outranked and backfill.in_time(end, hold)]
        if lenders and (placed := backfill.place_despite(placement, outranked + lenders, gang, line)):
            backfill.mark_lent(placed, end)
            for hold in lenders:
                self._measure(hold)
                self.line.wakes.no_later(hold.gang, end)
            return placed
        if (own or outranked or lenders) and isinstance(until := miss.blocker.until, RoomFor):
            idle = backfill.IdleRoomFor(self._state.nodes, until.shape, until.count)
            return Miss(replace(miss.blocker, until=idle), miss.batch)
        return miss

    def missed(self, gang: Gang, blocker: Blocker, now: float) -> Blocker | None:
        """The gang's minimum found no room. Gives its blocker anew, or None if pods are evicted for it."""
        if not gang.queue.hold and self.line.first(gang.queue, now) is gang and self._may_hold(gang):
            self._choose(gang, now)
        if not (hold := gang.hold):
            return blocker
        sentences = [blocker.message, f"Room is held for it as it frees, since it {_why(gang)}."]
        loans = backfill.borrowers(self._placement, hold)
        if coming := [until for until in loans.values() if until > now]:
            self.line.wakes.no_later(gang, min(coming))
        late = [task for task, until in loans.items() if until <= now]
        if late and _spots_hold(hold) and _may_evict(hold, now):
            protections = backfill.take_back(self._placement, hold, self._claim(gang, now), late)
            if protections is None:
                return None
            if protections:
                names = "; by ".join(sorted(protections))
                sentences.append(f"Backfilled pods have overrun, and are protected by {names}.")
        until = blocker.until if isinstance(blocker.until, backfill.IdleRoomFor) and not late else None
        return replace(blocker, message=" ".join(filter(None, sentences)), until=until)

    def lift_below(self, gang: Gang) -> None:
        """Call it in an attempt. If that is kept, the holds of lower priority are chosen anew."""
        for other in self.holds:
            if other.priority < gang.priority:
                self._placement.release(other)

    def _first_of_each(self, now: float) -> list[Gang]:
        return [gang for queue in list(self.line.queues) if (gang := self.line.first(queue, now))]

    def _may_hold(self, gang: Gang) -> bool:
        ready_to = gang.admitted and not gang.count(Status.PIPELINED) and gang not in self._state.asking
        return ready_to and gang not in self._crowded_out and not self._placement.tiers.grouping.too_few(gang)

    def _fits_now(self, gang: Gang) -> bool:
        with self._placement.plan.attempt():
            return not isinstance(self._placement.place(gang, self._placement.pending(gang)), Miss)

    def _claim(self, gang: Gang, now: float) -> Claim:
        batch = self._placement.tiers.grouping.batch(gang, self._placement.pending(gang))
        request = total_request(batch)
        return Claim(gang, batch, request, request, Rule.PREEMPT, now)

    def _choose(self, gang: Gang, now: float) -> None:
        """Holds never overlap, so none waits for another. One that ranks lower makes way."""
        placement, claim, rank = self._placement, self._claim(gang, now), self.line.rank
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
                self._end(hold)
            if possible and any(other.spots for other in ahead):
                self._crowded_out[gang] = now + _REVIEW_EVERY
            else:
                self.line.set_aside(gang, now)
            return
        self._grant(hold, site, claim)
        rows = set(hold.rows)
        for other in sorted(behind, key=lambda other: rank(other.gang)):
            ahead = [each for each in self.holds.values() if rank(each.gang) < rank(other.gang)]
            if other.gang.hold and (rows.intersection(other.rows) or self._too_much(other.request, ahead)):
                self._choose(other.gang, now)

    def _too_much(self, request: Resources, ahead: list[Hold]) -> bool:
        total, on_nodes = dict(request), [hold for hold in ahead if hold.spots]
        for hold in on_nodes:
            add(total, hold.request)
        return bool(on_nodes) and dominant_share(total, self._state.nodes.total) > _MOST_HELD

    def _grant(self, hold: Hold, site: Site, claim: Claim) -> None:
        gang, state = hold.gang, self._state
        self._changed |= hold.spots != site.spots or site.start > hold.start or not gang.hold
        for task in hold.stand_ins:
            state.move(task, Status.ABSENT)
        hold.stand_ins = [Task(task.pod, task.shape, None, task.role) for task, _ in site.spots]
        for task, (_, row) in zip(hold.stand_ins, site.spots, strict=True):
            state.move(task, Status.PIPELINED, row)
        if (in_the_way := frozenset(site.in_the_way)) != hold.in_the_way:
            hold.in_the_way, hold.stalled_since = in_the_way, claim.now
        hold.request, hold.spots, hold.start = claim.request, site.spots, site.start
        hold.epoch, hold.review_at = state.nodes.epoch, claim.now + _REVIEW_EVERY
        self.line.wakes.no_later(gang, hold.review_at)
        self.holds[gang] = gang.queue.hold = hold
        state.claims.stale[gang] = None
        self._measure(hold)

    def _review_soon(self, hold: Hold, now: float) -> None:
        hold.review_at = min(hold.review_at, now + _REVIEW_AFTER_CHANGE)
        self.line.wakes.no_later(hold.gang, hold.review_at)

    def _measure(self, hold: Hold) -> None:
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

    def _could_fill(self, gang: Gang, now: float) -> bool:
        """Whether it would end in time, and idle held room is left that no gang was admitted for."""
        if not self.holds:
            return False
        end, wanted = backfill.gone_by(self._placement, gang, now), dict(gang.min_resources)
        if not (lenders := [hold for hold in self.holds.values() if backfill.in_time(end, hold)]):
            return False
        for filler in self._fillers:
            if any(backfill.in_time(backfill.gone_by(self._placement, filler, now), h) for h in lenders):
                add(wanted, filler.min_resources)
        return all(amount <= sum(h.idle.get(name, 0) for h in lenders) for name, amount in wanted.items())

    def _end(self, hold: Hold) -> None:
        for task in hold.stand_ins:
            self._state.move(task, Status.ABSENT)
        del self.holds[hold.gang]
        hold.queue.hold = None
        self._state.claims.stale[hold.gang] = None
        self._state.woken |= dict.fromkeys(gang for gang in self._crowded_out if gang.group)
        self._crowded_out.clear()
        self._changed = True


_USING = STARTED | {Status.PLACED}


def _why(gang: Gang) -> str:
    if is_fifo(gang.queue):
        return f'is first in queue "{gang.queue.name}" (dequeueStrategy: fifo)'
    return "is overdue (sla-waiting-time)"


def _spots_hold(hold: Hold) -> bool:
    """Whether it has spots, and the pods that they were chosen for still wait."""
    return bool(hold.spots) and all(t.status is Status.PENDING and t.gang is hold.gang for t, _ in hold.spots)


def _may_evict(hold: Hold, now: float) -> bool:
    setback = hold.gang.setback
    if setback and now < (setback.retry_at or 0):
        return False
    return not any(task.pod.spec.preemption_policy == "Never" for task, _ in hold.spots)


def _lose_patience(hold: Hold, now: float) -> None:
    """Pods that do not end count against their nodes. Patience doubles, so long jobs are outwaited too."""
    stalled = hold.in_the_way and all(task.status in STARTED for task in hold.in_the_way)
    if stalled and now >= hold.stalled_since + hold.patience:
        hold.strikes = Counter({t: n for t, n in hold.strikes.items() if t.status in STARTED})
        hold.strikes.update(hold.in_the_way)
        hold.stalled_since, hold.patience = now, 2 * hold.patience
