"""What becomes of a gang after its try: it is parked with its reason, or waits no more."""

from collections.abc import Iterator
from contextlib import contextmanager

from pumice.scheduler.action import Cycle
from pumice.scheduler.binding.clearance import Clearance
from pumice.scheduler.intake.news import News
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import AWAITING_ROOM, Blocker, Never, Reason
from pumice.scheduler.reports.reporter import Reporter
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.lines import place_in_line
from pumice.scheduler.waiting.waitlist import Waitlist


class Outcomes:
    def __init__(self, waitlist: Waitlist, clearance: Clearance, reporter: Reporter, news: News) -> None:
        self._waitlist = waitlist
        self._clearance = clearance
        self._reporter = reporter
        self._news = news
        self._promised: dict[Gang, None] = {}
        """These were promised the room of terminating pods."""

    @contextmanager
    def promising_afresh(self, placement: Placement) -> Iterator[None]:
        """Terminating pods' room is promised anew in each cycle, so that a more urgent gang can have it."""
        promised, self._promised = self._promised, {}
        for gang in promised:
            if gang.count(Status.PIPELINED):
                placement.release(gang)
                self._waitlist.wake(gang)
        yield
        self._news.freed |= any(gang not in self._promised for gang in promised)

    def conclude(self, cycle: Cycle) -> None:
        for gang in cycle.awake:
            self._reporter.gang_changed(gang)
            if self._clearance.awaits_answer(gang):
                self.set_aside(gang, cycle.now)
            elif gang not in cycle.unfinished:
                self._conclude(gang, cycle)

    def set_aside(self, gang: Gang, now: float) -> None:
        """It awaits an answer from outside."""
        self._waitlist.set_aside(gang)
        self._reporter.gang_awaits_answer(gang, now)

    def failed(self, gang: Gang, blocker: Blocker, now: float) -> None:
        """The cycle raised on this gang."""
        self._waitlist.park(gang, blocker, now)
        self._reporter.gang_waits(gang, blocker, now)

    def _conclude(self, gang: Gang, cycle: Cycle) -> None:
        waitlist, now = self._waitlist, cycle.now
        blocker = cycle.blockers.get(gang) or _untouched(gang, cycle.placement)
        earlier = waitlist.blockers.get(gang)
        lacks_room = blocker and blocker is not AWAITING_ROOM and blocker.reason is Reason.UNSCHEDULABLE
        if lacks_room and earlier and earlier.reason is Reason.EXTENDER and self._clearance.under_way:
            # Refused gangs take turns at the same room, and must not rewrite their reasons at each turn.
            waitlist.park(gang, Blocker(earlier.reason, earlier.message), now)
            return
        if blocker is AWAITING_ROOM:
            self._promised[gang] = None
        waiting = gang.count(Status.PENDING, Status.PIPELINED, Status.BLOCKED)
        # A group with no pods yet has nothing to be told, nor have the finished pods that outlive one.
        if blocker and (waiting or (gang.group and not gang.admitted) or gang.count(Status.RUNNING)):
            gang.failures += 1
            # Held room may be lent to any gang that is short enough, wherever it stands in line.
            place = None if cycle.keeper.holds else place_in_line(gang, blocker, cycle.placement)
            waitlist.park(gang, blocker, now, place)
        else:
            waitlist.remove(gang)
        if waiting or gang in waitlist.blockers:
            self._reporter.gang_waits(gang, blocker, now)
        else:
            self._reporter.gang_waits_no_more(gang)


def _untouched(gang: Gang, placement: Placement) -> Blocker | None:
    """Why a gang waits that no action had anything to say about."""
    if too_few := placement.tiers.grouping.too_few(gang):
        return too_few
    # An action leaves each pod of its own placed or blocked, so any other lacks its action.
    beside = placement.tiers.grouping.too_few_beside
    waiting = placement.pending(gang)
    if not (pending := [task for task in waiting if not beside(task)]):
        return beside(waiting[0]) if waiting else None
    action = "backfill" if pending[0].shape.best_effort else "allocate"
    return Blocker(Reason.UNSUPPORTED, f'The scheduler configuration lacks the action "{action}".', Never())
