"""What holds mean for a cycle: who is admitted, and who may use held room.

Holds follow from the objects alone, so a restart brings them back.
"""

from collections.abc import Sequence
from dataclasses import replace

from pumice.api.quantity import add
from pumice.scheduler.holding import backfill
from pumice.scheduler.holding.grants import Grants, claim_of
from pumice.scheduler.holding.line import Line, is_fifo
from pumice.scheduler.placing.placement import Miss, Placement
from pumice.scheduler.placing.placer import RoomFor
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.tasks import Status, Task


class Keeper:
    def __init__(self, placement: Placement) -> None:
        self.line = Line(placement)
        self._grants = Grants(placement, self.line)
        self.holds = self._grants.holds
        self._placement, self._state = placement, placement.state
        self._firsts: set[Gang] = set()
        self._fillers: dict[Gang, None] = {}
        """Admitted only because they could be backfilled."""

    def review(self, now: float) -> bool:
        """Between cycles: end stale holds, and wake who is due. Tells whether others should look again."""
        if self.line.empty and not (self.holds or self._firsts or self._grants.changed):
            return False
        for gang, hold in list(self.holds.items()):
            intact = all(task.status is Status.PIPELINED for task in hold.stand_ins)
            if not intact or gang.count(Status.PIPELINED) or self.line.first(hold.queue, now) is not gang:
                self._grants.end(hold)
                self._firsts.discard(gang)
        woken = self.line.pop_due(now)
        firsts = self._first_of_each(now)
        woken += [gang for gang in firsts if gang not in self._firsts]
        self._firsts = set(firsts)
        self._state.woken |= dict.fromkeys(woken)
        changed, self._grants.changed = self._grants.changed, False
        return changed

    def due(self) -> float | None:
        return 0 if self._grants.changed else self.line.wakes.next()

    def end_all(self) -> None:
        for hold in list(self.holds.values()):
            self._grants.end(hold)

    def prepare(self, gangs: list[Gang], now: float) -> None:
        """Before any gang has its turn, so that none takes room that is about to be held."""
        for gang in gangs:
            self.line.see(gang, now)
        firsts = self._first_of_each(now)
        self._grants.renew(firsts, now)
        self._fillers = {g: None for g in self._fillers if self.holds and g.group and not g.ran}

    def refuse_admission(self, gang: Gang, now: float) -> Blocker | None:
        """A Job has no pods until it is admitted, so a full cluster must not keep out one that may hold."""
        tiers, first = self._placement.tiers, self.line.first(gang.queue, now)
        if first is gang:
            blocker = tiers.refuse_admission(gang, despite_room=True)
            if not blocker:
                self.line.await_pods(gang, now)
            elif gang not in self._placement.state.asking and not tiers.limit_ahead(gang, {}):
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
                self._grants.review_soon(hold, now)
            return placed
        end = backfill.gone_by(placement, gang, now)
        lenders = [hold for hold in others if hold not in outranked and backfill.in_time(end, hold)]
        if lenders and (placed := backfill.place_despite(placement, outranked + lenders, gang, line)):
            backfill.mark_lent(placed, end)
            for hold in lenders:
                self._grants.measure(hold)
                self.line.wakes.no_later(hold.gang, end)
            return placed
        if (own or outranked or lenders) and isinstance(until := miss.blocker.until, RoomFor):
            idle = backfill.IdleRoomFor(self._state.nodes, until.shape, until.count)
            return Miss(replace(miss.blocker, until=idle), miss.batch)
        return miss

    def missed(self, gang: Gang, blocker: Blocker, now: float) -> Blocker | None:
        """The gang's minimum found no room. Gives its blocker anew, or None if pods are evicted for it."""
        if not gang.queue.hold and self.line.first(gang.queue, now) is gang and self._grants.may_hold(gang):
            self._grants.choose(gang, now)
        if not (hold := gang.hold):
            return blocker
        sentences = [blocker.message, f"Room is held for it as it frees, since it {_why(gang)}."]
        loans = backfill.borrowers(self._placement, hold)
        if coming := [until for until in loans.values() if until > now]:
            self.line.wakes.no_later(gang, min(coming))
        late = [task for task, until in loans.items() if until <= now]
        if late and _spots_hold(hold) and _may_evict(hold, now):
            protections = backfill.take_back(
                self._placement, hold, claim_of(gang, self._placement, now), late
            )
            if protections is None:
                return None
            if protections:
                if lapses := [veto.until for veto in protections if veto.until]:
                    self.line.wakes.no_later(gang, min(lapses))
                names = "; by ".join(sorted({veto.protection for veto in protections}))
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
