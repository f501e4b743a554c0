"""The scheduler as a component: take in the news, run a cycle if one could help, bind, report."""

from collections.abc import Sequence
from contextlib import nullcontext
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
from pumice.scheduler.actions import build_actions
from pumice.scheduler.binding.binder import Binder
from pumice.scheduler.binding.clearance import Clearance
from pumice.scheduler.binding.wholeness import Wholeness
from pumice.scheduler.config import Config
from pumice.scheduler.cycle import Cycler, Stopwatch
from pumice.scheduler.dra.intake import DeviceIntake
from pumice.scheduler.eviction.nominations import restore_nominations
from pumice.scheduler.eviction.rules import lifts_a_protection
from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.intake import Intake
from pumice.scheduler.intake.news import News
from pumice.scheduler.load.meter import LoadMeter
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.plugins.resourcequota import loosens_a_quota
from pumice.scheduler.plugins.sla import moves_a_deadline
from pumice.scheduler.reasons import Blocker
from pumice.scheduler.reports.configuration import ConfigurationNote
from pumice.scheduler.reports.explain import Explanation, explain
from pumice.scheduler.reports.reporter import Reporter
from pumice.scheduler.reservations.intake import ReservationIntake
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.tiers import Tiers
from pumice.scheduler.waiting.gate import QueueGate
from pumice.scheduler.waiting.outcomes import Outcomes
from pumice.scheduler.waiting.quarantine import Quarantine
from pumice.scheduler.waiting.triage import Triage
from pumice.scheduler.waiting.waitlist import Waitlist

_NO_NEWS = News()


class Scheduler:
    kinds = (*DeviceIntake.kinds, *Intake.kinds, Job, PodDisruptionBudget, ResourceQuota, Reservation)

    def __init__(
        self, store: Store, config: Config, scheduler_names: Sequence[str], reports: bool = True
    ) -> None:
        self.name = scheduler_names[0]
        self.state = State(store, scheduler_names)
        self.waitlist = Waitlist()
        self.timed: Stopwatch = nullcontext
        """A driver's stopwatch, for an action by name or, with none, a whole cycle."""
        self._intake = Intake(self.state)
        self._news = self._intake.news
        self._reservations = ReservationIntake(self.state, self._intake)
        self._devices = DeviceIntake(self.state, self.waitlist)
        self._binder = Binder(self.name, self.state, self._news)
        self._clearance = Clearance(self.state, self._binder, self._cleared)
        self._wholeness = Wholeness(self.name, scheduler_names)
        self._reporter = Reporter(self.name, self.state, self.waitlist, self._clearance.under_way, reports)
        self._gate = QueueGate(f"{self.name}/gate", self.state)
        self._quarantine = Quarantine(self.state, self.waitlist, self._clearance.awaits_answer)
        self._outcomes = Outcomes(self.waitlist, self._clearance, self._reporter, self._news)
        self.load_meter = LoadMeter(self.state)
        self._started = False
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
        self.state.aligns_numa = False
        self.state.loads.forget_plugins()
        self._note.follow(config)
        self._publisher.touch(keys.ROOT_QUEUE)
        self.state.actions = config.actions
        if self._started:
            self.keeper.end_all()
        self.placement = Placement(self.state, Tiers(config.tiers, self.state))
        self.load_meter.follow(config.metrics)
        self.keeper: Keeper = Keeper(self.placement)
        self._intake.filters = self.placement.placer.filter
        self._intake.tell_apart_by(self.placement.tiers.pod_keys)
        self._intake.share_cards(self.placement.tiers.sharing)
        self.state.store.documents.keep(self.state.embedded)
        self._triage = Triage(
            placement=self.placement,
            keeper=self.keeper,
            waitlist=self.waitlist,
            quarantine=self._quarantine,
            binder=self._binder,
            wholeness=self._wholeness,
            reporter=self._reporter,
        )
        self._cycler = Cycler(
            actions=build_actions(config.actions, config.action_arguments),
            placement=self.placement,
            keeper=self.keeper,
            waitlist=self.waitlist,
            quarantine=self._quarantine,
            gate=self._gate,
            clearance=self._clearance,
            binder=self._binder,
            outcomes=self._outcomes,
            news=self._news,
            timed=lambda name: self.timed(name),
        )
        self._news.everything = True

    def observe(self, change: Change[Any], now: float) -> None:
        self._intake.observe(change)
        self._reservations.observe(change)
        self._news.freed |= self._devices.observe(change)
        self._news.everything |= lifts_a_protection(change)
        if moves_a_deadline(change):
            self.state.woken[self.state.gangs[change.latest.key]] = None
        self._news.freed |= loosens_a_quota(change)

    def settle(self, result: Result, now: float) -> None:
        if isinstance(task := result.chain.key, Task):
            self._binder.settle(task, result, now)
        elif result.chain.key is not None:
            self.state.errands.settle(result)

    def step(self, now: float) -> list[Chain]:
        chains = self.state.errands.step(now)
        if not self._started:
            self._started = True
            restore_nominations(self.state)
        self._triage.run(self._news.take(), now)
        if self.waitlist.awake or any(time <= now for time in self._rounds()):
            with self.timed(""):
                self._cycler.run_awake(now)
        self._reporter.step(self.placement, now)
        return chains + self._binder.step(now) + self._wholeness.release_half_bound(self.placement, now)

    def due(self) -> float | None:
        if self._news != _NO_NEWS or self.state.woken:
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

    def explain(self, gang: Gang) -> Explanation:
        return explain(gang, self.waitlist.blockers.get(gang), self.placement)

    def _rounds(self) -> list[float]:
        return [time for _, action in self._cycler.actions for time in action.deadlines(self.placement)]

    def _cleared(self, gang: Gang, blocker: Blocker | None) -> None:
        news = self._news
        news.gangs[gang] = None
        news.freed = news.arrived = True
        if blocker:
            news.retry.pop(gang, None)
            self.waitlist.park(gang, blocker, self.state.errands.now)
            # Its next clearance may begin before the reporter's patience ends.
            self._reporter.explain_now(gang, self.placement)
        else:
            news.retry[gang] = None
