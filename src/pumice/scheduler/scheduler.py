"""The scheduler as a component: take in the news, run a cycle if one could help, bind, report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pumice.api import keys
from pumice.api.effects import Chain, Result
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.quotas import ResourceQuota
from pumice.api.volcano.batch import Job
from pumice.runtime.component import Component
from pumice.runtime.runner import Runner
from pumice.runtime.store import Change, Store
from pumice.runtime.timers import earliest
from pumice.scheduler.actions import ACTIONS
from pumice.scheduler.actions.allocate import AWAITING_ROOM
from pumice.scheduler.actions.evict import Evict
from pumice.scheduler.actions.shuffle import Shuffle
from pumice.scheduler.binding.binder import Binder
from pumice.scheduler.binding.clearance import Clearance
from pumice.scheduler.binding.wholeness import Wholeness
from pumice.scheduler.config import Config
from pumice.scheduler.cycle import Cycle
from pumice.scheduler.dra.intake import DeviceIntake
from pumice.scheduler.eviction.rules import lifts_a_protection
from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.holds import restore_holds, review_holds
from pumice.scheduler.intake import Intake, News
from pumice.scheduler.load.meter import LoadMeter
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.plugins.resourcequota import loosens_a_quota
from pumice.scheduler.plugins.sla import moves_a_deadline
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.reports.configuration import ConfigurationNote
from pumice.scheduler.reports.reporter import Reporter
from pumice.scheduler.reservations.intake import ReservationIntake
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.tiers import Tiers
from pumice.scheduler.waiting.eligibility import gang_obstacle, queue_obstacle, too_big
from pumice.scheduler.waiting.gate import QueueGate
from pumice.scheduler.waiting.lines import place_in_line
from pumice.scheduler.waiting.quarantine import Quarantine
from pumice.scheduler.waiting.stranded import review_stranded
from pumice.scheduler.waiting.waitlist import Waitlist

_PLACEMENTS_PER_CYCLE = 200
_NO_NEWS = News()
_FINISHED = {Status.SUCCEEDED, Status.FAILED}


class Scheduler:
    kinds = (*DeviceIntake.kinds, *Intake.kinds, Job, PodDisruptionBudget, ResourceQuota, Reservation)

    def __init__(
        self, store: Store, config: Config, scheduler_names: Sequence[str], reports: bool = True
    ) -> None:
        self.name = scheduler_names[0]
        self.state = State(store, scheduler_names)
        self.waitlist = Waitlist()
        self.timed: Callable[[str], AbstractContextManager[object]] = nullcontext
        """A driver's stopwatch, for an action by name or, with none, a whole cycle."""
        self._intake = Intake(self.state, scheduler_names)
        self._reservations = ReservationIntake(self.state, self._intake)
        self._devices = DeviceIntake(self.state, self.waitlist)
        self._binder = Binder(self.name, self.state, self._intake)
        self._clearance = Clearance(self.state, self._binder, self._cleared)
        self._wholeness = Wholeness(self.name, scheduler_names)
        self._reporter = Reporter(self.name, self.state, self.waitlist, self._clearance.held, reports)
        self._gate = QueueGate(f"{self.name}/gate", self.state)
        self._quarantine = Quarantine(self.state, self.waitlist, self._cycle, self._is_held)
        self.load_meter = LoadMeter(self.state)
        self._started = False
        self._pipelined: dict[Gang, None] = {}
        self._note = ConfigurationNote(f"{self.name}/configuration", self.state, scheduler_names)
        self._publisher = Runner(self._note, store)
        self.components: Sequence[Component] = (
            self,
            self._gate.runner,
            *self._reporter.components,
            self._publisher,
        )
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        self._clearance.cancel()
        self.config = config
        self.state.woken |= self.state.asking
        self.state.asking.clear()
        self.state.embedded.clear()
        self.state.loads.forget_plugins()
        self._note.follow(config)
        self._publisher.touch(keys.ROOT_QUEUE)
        self.state.actions = config.actions
        if self._started:
            self.keeper.end_all()
        self.placement = Placement(self.state, Tiers(config.tiers, self.state))
        self.load_meter.follow(config.metrics)
        self.keeper: Keeper = Keeper(self.placement)
        self._intake.tell_apart_by(self.placement.tiers.pod_keys)
        self._intake.share_cards(self.placement.tiers.sharing)
        self.state.store.documents.keep(self.state.embedded)
        # An action before enqueue would miss what that admits, and no idle cycle follows to make up for it.
        # Evictions come last, since they are for gangs that have found no room.
        last = {name for name in config.actions if issubclass(ACTIONS[name], Evict | Shuffle)}
        names = sorted(config.actions, key=lambda name: (name != "enqueue", name in last))
        self._actions = [(name, ACTIONS[name](config.action_arguments[name])) for name in names]
        self._intake.news.everything = True

    def observe(self, change: Change[Any], now: float) -> None:
        self._intake.observe(change)
        self._reservations.observe(change)
        self._intake.news.freed |= self._devices.observe(change)
        self._intake.news.everything |= lifts_a_protection(change)
        if moves_a_deadline(change):
            self.state.woken[self.state.gangs[change.latest.key]] = None
        self._intake.news.freed |= loosens_a_quota(change)

    def settle(self, result: Result, now: float) -> None:
        if isinstance(task := result.chain.key, Task):
            self._binder.settle(task, result, now)
        elif result.chain.key is not None:
            self.state.errands.settle(result)

    def step(self, now: float) -> list[Chain]:
        chains = self.state.errands.step(now)
        if not self._started:
            self._started = True
            restore_holds(self.state)
        self._take_news(now)
        if self.waitlist.awake or any(time <= now for time in self._rounds()):
            with self.timed(""):
                self._run_cycle(now)
        self._reporter.step(self.placement, now)
        return chains + self._binder.step(now) + self._wholeness.release_half_bound(self.placement, now)

    def due(self) -> float | None:
        if self._intake.news != _NO_NEWS or self.state.woken:
            return 0
        return earliest(
            self.waitlist.due(),
            self._binder.due(),
            self._wholeness.due(),
            self._reporter.due(),
            self.state.errands.due(),
            self.keeper.due(),
            *self.appointments(),
        )

    def appointments(self) -> list[float]:
        """What actions and plugins do by the clock. They recur for ever, and none is a mere retry."""
        keepers = self.placement.tiers.timekeepers
        return self._rounds() + [time for plugin in keepers for time in plugin.changes()]

    def _rounds(self) -> list[float]:
        return [time for _, action in self._actions for time in action.deadlines(self.placement)]

    def _take_news(self, now: float) -> None:
        news, self._intake.news = self._intake.news, News()
        for plugin in self.placement.tiers.timekeepers:
            news.everything |= plugin.tick(now)
        news.everything |= self.keeper.review(now)
        woken, self.state.woken = self.state.woken, {}
        news.gangs |= woken
        news.retry |= woken
        for task, node in news.lost:
            self._wholeness.keep_room(task, node, self.placement, now)
        for gang in news.gangs:
            self._wholeness.review(gang, self.placement, now)
        for gang in self._wholeness.give_up_room(self.placement, now):
            news.gangs[gang] = None
            news.freed = True
        for gang in news.retry:
            if self._is_over(gang):
                self.waitlist.remove(gang)
                self._reporter.gang_waits_no_more(gang)
            else:
                self.waitlist.wake(gang)
        for gang in news.gangs:
            self._reporter.gang_changed(gang)
            news.queues.add(gang.queue.name)
            if not gang.group and not gang.tasks:
                self._forget(gang)
        if news.everything:
            self._reporter.review_queues()
        for name in sorted(news.queues):
            self._reporter.queue_changed(name)
            self.state.drop_if_unused(name)
        for row in sorted(news.emptied):
            self.state.nodes.drop_if_unused(row)
        self.state.claims.refresh()
        self.waitlist.wake_helped(now, everything=news.everything, freed=news.freed, arrived=news.arrived)

    def _run_cycle(self, now: float) -> None:
        # Terminating pods' room is promised afresh in each cycle, so that a more urgent gang can have it.
        promised, self._pipelined = self._pipelined, {}
        for gang in promised:
            if gang.count(Status.PIPELINED):
                self.placement.release(gang)
                self.waitlist.wake(gang)
        for pause in self.state.pauses:
            pause.apply(self.waitlist.awake)
        for gang in [gang for gang in self.waitlist.awake if self._is_held(gang)]:
            self.waitlist.set_aside(gang)
        for gang, blocker in self._quarantine.run(now).items():
            self.waitlist.park(gang, blocker, now)
            self._reporter.gang_waits(gang, blocker, now)
        self._intake.news.freed |= any(gang not in self._pipelined for gang in promised)

    def _cycle(self, gangs: list[Gang], now: float) -> None:
        """`gangs` grows by those that are woken on the way."""
        budget = max(_PLACEMENTS_PER_CYCLE, len(gangs))
        cycle = Cycle(self.placement, self.keeper, self.waitlist, now, gangs, [], budget)
        for gang in gangs:
            self._review_claim(gang)
            obstacle = gang_obstacle(gang) or queue_obstacle(gang, self.state)
            if obstacle := obstacle or self._binder.backing_off(gang, now):
                cycle.blockers[gang] = obstacle
                continue
            cycle.gangs.append(gang)
            if not gang.admitted and (gang.whole or gang.reserves or "enqueue" not in self.config.actions):
                self.state.admit(gang)

        self._intake.news.freed |= review_stranded(cycle, [gang for gang in gangs if gang.stranded])
        self._intake.news.freed |= review_holds(cycle)
        self.keeper.prepare(cycle.gangs, now)
        for name, action in self._actions:
            self.state.shares_epoch += 1  # Shares also depend on which gangs may start.
            with self.timed(name):
                action.run(cycle)
        self._intake.news.freed |= review_stranded(cycle, [gang for gang in cycle.blockers if gang.admitted])

        self._gate.run(cycle)
        placed: dict[Gang, list[Task]] = {}
        for task in cycle.placed:
            assert task.gang
            placed.setdefault(task.gang, []).append(task)
        for gang, tasks in placed.items():
            self._clearance.bind(gang, tasks, self.placement)
        for gang in cycle.awake:
            self._reporter.gang_changed(gang)
            if self._is_held(gang):
                self.waitlist.set_aside(gang)
            elif gang not in cycle.unfinished:
                self._conclude(gang, cycle.blockers.get(gang), now)
        news = self._intake.news
        news.arrived |= bool(cycle.placed)
        news.everything |= self.keeper.review(now)

    def _review_claim(self, gang: Gang) -> None:
        """Admission is recorded where the gang's owner can write, so what it claims is checked again."""
        overclaims = gang.admitted and too_big(gang, self.state)
        if overclaims != gang.overclaims:
            gang.overclaims = overclaims
            self.state.claims.stale[gang] = None
            self._intake.news.freed = True

    def _is_over(self, gang: Gang) -> bool:
        """Whether only finished pods are left of it, so that a cycle would find nothing to do."""
        ran = not gang.group or (gang.ran and gang.admitted)
        return ran and gang.tasks.keys() <= _FINISHED and gang not in self.state.holders

    def _is_held(self, gang: Gang) -> bool:
        return gang in self._clearance.held or gang in self.state.asking

    def _cleared(self, gang: Gang, blocker: Blocker | None) -> None:
        news, now = self._intake.news, self.state.errands.now
        news.gangs[gang] = None
        news.freed = news.arrived = True
        if blocker:
            news.retry.pop(gang, None)
            self.waitlist.park(gang, blocker, now)
            # It may be held again before the reporter's patience ends.
            self._reporter.explain_now(gang, self.placement)
        else:
            news.retry[gang] = None

    def _conclude(self, gang: Gang, blocker: Blocker | None, now: float) -> None:
        blocker = blocker or self._untouched(gang)
        earlier = self.waitlist.blockers.get(gang)
        lacks_room = blocker and blocker is not AWAITING_ROOM and blocker.reason is Reason.UNSCHEDULABLE
        if lacks_room and earlier and earlier.reason is Reason.EXTENDER and self._clearance.held:
            # Refused gangs take turns at the same room, and must not rewrite their reasons at each turn.
            self.waitlist.park(gang, Blocker(earlier.reason, earlier.message), now)
            return
        if blocker is AWAITING_ROOM:
            self._pipelined[gang] = None
        waiting = gang.count(Status.PENDING, Status.PIPELINED, Status.BLOCKED)
        # A group with no pods yet has nothing to be told, nor have the finished pods that outlive one.
        if blocker and (waiting or (gang.group and not gang.admitted) or gang.count(Status.RUNNING)):
            gang.failures += 1
            # Held room may be lent to any gang that is short enough, wherever it stands in line.
            place = None if self.keeper.holds else place_in_line(gang, blocker, self.placement)
            self.waitlist.park(gang, blocker, now, place)
        else:
            self.waitlist.remove(gang)
        if waiting or gang in self.waitlist.blockers:
            self._reporter.gang_waits(gang, blocker, now)
        else:
            self._reporter.gang_waits_no_more(gang)

    def _untouched(self, gang: Gang) -> Blocker | None:
        """Why a gang waits that no action had anything to say about."""
        if too_few := self.placement.tiers.grouping.too_few(gang):
            return too_few
        # An action leaves each pod of its own placed or blocked, so any other lacks its action.
        beside = self.placement.tiers.grouping.too_few_beside
        waiting = self.placement.pending(gang)
        if not (pending := [task for task in waiting if not beside(task)]):
            return beside(waiting[0]) if waiting else None
        action = "backfill" if pending[0].shape.best_effort else "allocate"
        return Blocker(
            Reason.UNSUPPORTED, f'The scheduler configuration lacks the action "{action}".', Never()
        )

    def _forget(self, gang: Gang) -> None:
        self.waitlist.remove(gang)
        self._reporter.gang_waits_no_more(gang)
        self._binder.forget(gang)
        self._quarantine.forget(gang)
        self.keeper.line.forget(gang)
        self.state.holders.pop(gang, None)
        if self.state.gangs.get(gang.key) is gang:
            del self.state.gangs[gang.key], gang.queue.gangs[gang.key]
