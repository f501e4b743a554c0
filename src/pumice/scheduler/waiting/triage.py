"""Between cycles: who is woken by the news, who is reported on, and who is forgotten."""

from dataclasses import dataclass

from pumice.scheduler.binding.binder import Binder
from pumice.scheduler.binding.wholeness import Wholeness
from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.intake.news import News
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reports.reporter import Reporter
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.quarantine import Quarantine
from pumice.scheduler.waiting.repeats import Repeats
from pumice.scheduler.waiting.waitlist import Waitlist

_FINISHED = {Status.SUCCEEDED, Status.FAILED}


@dataclass(frozen=True, slots=True)
class Triage:
    """The one reader of the news. Everything else only adds to it."""

    placement: Placement
    keeper: Keeper
    waitlist: Waitlist
    quarantine: Quarantine
    binder: Binder
    wholeness: Wholeness
    reporter: Reporter

    def run(self, news: News, now: float) -> None:
        state = self.placement.state
        self._complete(news, now)
        for gang in news.retry:
            if self._is_over(gang):
                self._dismiss(gang)
            else:
                self.waitlist.wake(gang)
        for gang in news.gangs:
            self.reporter.gang_changed(gang)
            news.queues.add(gang.queue.name)
            if not gang.group and not gang.tasks:
                self._forget(gang)
        if news.everything:
            self.reporter.review_queues()
        for name in sorted(news.queues):
            self.reporter.queue_changed(name)
            state.drop_if_unused(name)
        for row in sorted(news.emptied):
            state.nodes.drop_if_unused(row)
        state.claims.refresh()
        repeats = Repeats(self.placement, self.keeper, self.waitlist, self.reporter)
        self.waitlist.wake_due(now, repeats.in_vain)
        self.waitlist.wake_helped(everything=news.everything, freed=news.freed, arrived=news.arrived)

    def _complete(self, news: News, now: float) -> None:
        """Add what no watch shows: the clock, plugins' wishes, and the room kept for lost members."""
        placement, state = self.placement, self.placement.state
        for plugin in placement.tiers.timekeepers:
            news.everything |= plugin.tick(now)
        news.everything |= self.keeper.review(now)
        woken, state.woken = state.woken, {}
        news.gangs |= woken
        news.retry |= woken
        for task, node in news.lost:
            self.wholeness.keep_room(task, node, placement, now)
        for gang in news.gangs:
            self.wholeness.review(gang, placement, now)
        for gang in self.wholeness.give_up_room(placement, now):
            news.gangs[gang] = None
            news.freed = True

    def _is_over(self, gang: Gang) -> bool:
        """Whether only finished pods are left of it, so that a cycle would find nothing to do."""
        ran = not gang.group or (gang.ran and gang.admitted)
        return ran and gang.tasks.keys() <= _FINISHED and gang not in self.placement.state.nominees

    def _dismiss(self, gang: Gang) -> None:
        self.waitlist.remove(gang)
        self.reporter.gang_waits_no_more(gang)

    def _forget(self, gang: Gang) -> None:
        state = self.placement.state
        self._dismiss(gang)
        self.binder.forget(gang)
        self.quarantine.forget(gang)
        self.keeper.line.forget(gang)
        state.nominees.pop(gang, None)
        if state.gangs.get(gang.key) is gang:
            del state.gangs[gang.key], gang.queue.gangs[gang.key]
