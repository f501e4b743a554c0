"""One pass over one Job: decide its next status, write it, then bring its children in line."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Delete, Effect, Failure, Lane, Patch, Step, Together, WakeAt
from pumice.api.evictions import evicted_by_pumice
from pumice.api.kubernetes.pod import Pod
from pumice.api.patches import as_json, merge_patch
from pumice.api.volcano.batch import LIVE_PHASES, Event, Job, pod_name
from pumice.api.volcano.bus import Command
from pumice.api.volcano.flow import JobFlow, outcome_is_owed
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.children import refused_create
from pumice.controllers.job import actions, lifecycle
from pumice.controllers.job.adoption import adopted
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.builder import Builder
from pumice.controllers.job.census import Census
from pumice.controllers.job.draft import Draft, Why
from pumice.controllers.job.group import outdated
from pumice.controllers.job.ledger import Ledger, Timer, phase_since
from pumice.controllers.job.policies import Policies
from pumice.controllers.job.queues import forwarding, queue_problem
from pumice.controllers.job.roster import Roster
from pumice.controllers.job.status import news, status_of, write_status
from pumice.runtime.store import Store

_REPORT_EVERY = 1.0
_FAILED_CREATE = "FailedCreate"


@dataclass(slots=True)
class Memo:
    """What is kept between passes to save work. Losing it in a crash changes no outcome."""

    blueprint: Blueprint | Why
    report_at: float | None = None
    refused_tasks: set[str] = field(default_factory=set)


class Sync:
    def __init__(
        self,
        store: Store,
        job: Job,
        ledger: Ledger,
        group: PodGroup | None,
        roster: Roster,
        memo: Memo,
        now: float,
        failure: Failure | None,
    ) -> None:
        self.store, self.job, self.ledger, self.group = store, job, ledger, group
        self.memo, self.now, self.failure = memo, now, failure
        replicas = None
        if isinstance(memo.blueprint, Blueprint):
            replicas, ledger = memo.blueprint.sizes, adopted(job, memo.blueprint, roster, ledger)
        self.census = Census(replicas, roster, ledger, evicted_by_pumice(job))
        self.builder = Builder(store, job, group, self.census, failure, memo.refused_tasks)
        self.draft = self._unchanged()

    def run(self, commands: list[Command]) -> list[Effect]:
        # The ledger names the Command before it is deleted, so a crash neither loses nor repeats it.
        if obeyed := [command for command in commands if command.uid == self.ledger.command]:
            return with_removal([Delete(obeyed[0])], lambda: self.run([]), self.failure)
        if commands:
            if not actions.obey(min(commands, key=lambda c: c.order), self.job, self.census, self.draft):
                self.draft.tasks = self.ledger.tasks  # The policies have yet to hear of any departure.
            return self._publish([])
        if self.job.phase not in LIVE_PHASES:
            return self._wind_down()
        if isinstance(blueprint := self.memo.blueprint, Why):
            self.draft.why = blueprint
            self.draft.tasks = self.ledger.tasks  # Departures wait until there are policies to ask.
            return self._publish([] if self.census.pods else self.builder.delete_group())
        return self._carry_on(blueprint)

    def _unchanged(self) -> Draft:
        status, ledger = self.job.status, self.ledger
        return Draft(
            self.job.phase,
            Why(status.state.reason, status.state.message),
            status.version,
            status.retry_count,
            {key: value for key, value in status.controlled_resources.items() if key != keys.LEDGER},
            self.census.ledgers,
            list(ledger.timers),
            ledger.command,
            ledger.listed,
        )

    def _carry_on(self, blueprint: Blueprint) -> list[Effect]:
        job, group, draft = self.job, self.group, self.draft
        admitted = self.census.pods or self.ledger.tasks or (group and group.admitted)
        if (
            not admitted
            and job.phase == "Pending"
            and (why := queue_problem(self.store, blueprint.spec.queue))
        ):
            draft.why = why
            moved = group and group.spec.queue != blueprint.spec.queue
            return self._publish(self.builder.delete_group() if moved else [])
        amendment = _defaults(job, blueprint) or forwarding(self.store, job)
        if amendment and not (admitted and self.failure):
            return [amendment]

        if not lifecycle.out_of_retries(blueprint, draft):
            self._apply_policies(blueprint)
        if job.status.state.phase and not draft.fired:
            lifecycle.advance(blueprint, self.census, draft)
        if draft.fired or draft.phase != job.phase:
            return self._publish([])  # A decision is stored before anything follows from it.

        if refusal := self._refusal():
            return refusal
        deletes = self.builder.delete_pods()
        if self.failure and (deletes or _lasting(draft.timers) != _lasting(self.ledger.timers)):
            return self._publish(deletes)  # Policies must not wait behind a refused write.
        if amendment:
            return self._publish([amendment])
        lacking = self.builder.furnish(blueprint, draft)
        steps = deletes or ([] if lacking else self.builder.build(blueprint))
        if job.phase != "Restarting":
            draft.why = lacking or self._explain(building=bool(steps or draft.before))
        return self._publish(steps)

    def _apply_policies(self, blueprint: Blueprint) -> None:
        if not blueprint.has_policies and not self.ledger.timers:
            return
        job, group, draft = self.job, self.group, self.draft
        unknown = group is not None and group.status.phase == "Unknown" and not outdated(group, job)
        policies = Policies(blueprint, self.census, unknown, self.now)
        draft.timers = policies.review(self.ledger.timers)
        departed = (
            Pod.named(job.namespace, pod_name(job.name, timer.task, index))
            for timer in draft.timers
            if timer.event is Event.POD_EVICTED
            for index in timer.pods & self.census[timer.task].departed
        )
        # One that the cache still shows was taken from the Job, and no read would ever find it gone.
        reads = [
            ConfirmGone(pod)
            for pod in departed
            if pod.key not in self.store[Pod] and (Pod, pod.key) not in self.store.unreadable
        ]
        draft.before += [Together(reads)] if reads else []
        actions.fire_due(job, policies, draft)

    def _wind_down(self) -> list[Effect]:
        job, draft = self.job, self.draft
        draft.timers = []
        steps = self.builder.delete_pods(all_active=True) or self.builder.delete_group()
        if not steps:
            if isinstance(self.memo.blueprint, Blueprint):
                self.builder.unfurnish(self.memo.blueprint, draft)
            lifecycle.wind_down(self.census, draft)
        ttl, since = job.spec.ttl_seconds_after_finished, job.status.state.last_transition_time
        if not job.finished or ttl is None or not since:
            return self._publish(steps)
        if self.now < (expiry := since.timestamp() + ttl):
            return [*self._publish(steps), WakeAt(expiry)]
        if outcome_is_owed(job, self.store[JobFlow]):
            return [*self._publish(steps), WakeAt(self.now + _REPORT_EVERY)]
        return [Delete(job, propagation="Foreground")]

    def _refusal(self) -> list[Effect]:
        """Say that a create was refused, before trying it again: the try may come ahead of the write."""
        if (message := refused_create(self.failure)) and self.draft.why.reason != _FAILED_CREATE:
            self.draft.why = Why(_FAILED_CREATE, message, warning=True)
            return self._publish([])
        return []

    def _explain(self, building: bool) -> Why:
        state = self.job.status.state
        if building and state.reason == _FAILED_CREATE:
            return Why(_FAILED_CREATE, refused_create(self.failure) or state.message, warning=True)
        waiting = self.group.condition("Unschedulable") if self.group else None
        waits = self.job.phase == "Pending" or (self.job.phase == "Running" and self.job.status.pending)
        if waits and waiting and waiting.status == "True":
            return Why(waiting.reason, waiting.message, waiting=True)
        return Why()

    def _publish(self, steps: list[Step]) -> list[Effect]:
        """What is not urgent waits a moment, so that a burst of pod events costs one write."""
        job, draft, memo = self.job, self.draft, self.memo
        status = status_of(job, self.census, draft, self.now)
        timers = tuple(draft.timers) if draft.phase in LIVE_PHASES else ()
        since = phase_since(status) if draft.tasks or timers else 0
        ledger = Ledger(1, status.version, draft.tasks, timers, draft.command, draft.listed, since)
        if job.finished:
            ledger = replace(self.ledger, command=draft.command)
        alarms = (
            [WakeAt(min(timer.due for timer in timers))]
            if timers and not isinstance(memo.blueprint, Why)
            else []
        )
        if status == job.status and ledger == self.ledger:
            memo.report_at = None
            return [*draft.before, *steps, *alarms]
        if memo.report_at is None:
            memo.report_at = self.now + _REPORT_EVERY
        urgent = self._urgent(ledger)
        if not urgent and self.now < memo.report_at:
            return [*steps, *alarms, WakeAt(memo.report_at)]
        memo.report_at = None
        lane = Lane.CONTROL if urgent or steps else Lane.REPORT
        write = write_status(job, status, None if ledger == self.ledger else ledger, lane)
        return [*draft.before, write, *news(job, self.ledger.timers, draft), *steps, *alarms]

    def _urgent(self, ledger: Ledger) -> bool:
        """Counts can be worked out again. A decision cannot."""
        draft, state = self.draft, self.job.status.state

        def decisions(of: Ledger) -> object:
            doomed = {name: task.doomed for name, task in of.tasks.items() if task.doomed}
            return _lasting(of.timers), of.command, of.listed, doomed

        return bool(
            draft.before
            or draft.fired
            or draft.phase != state.phase
            or (draft.why.warning and draft.why.message != state.message)
            or decisions(ledger) != decisions(self.ledger)
            or (draft.phase in LIVE_PHASES and any(task.vacated for task in self.census.tasks.values()))
        )


def with_removal(
    removal: list[Effect], carry_on: Callable[[], list[Effect]], failure: Failure | None
) -> list[Effect]:
    """A spent Command is deleted first. Once that is refused, it is tried only when nothing else is to do."""
    if not (failure and isinstance(failure.request, Delete) and isinstance(failure.request.target, Command)):
        return removal
    effects = carry_on()
    return [*effects, *removal] if all(isinstance(effect, WakeAt) for effect in effects) else effects


def _defaults(job: Job, blueprint: Blueprint) -> Patch | None:
    if job.spec == blueprint.spec:
        return None
    return Patch(job, {"spec": merge_patch(as_json(job.spec), as_json(blueprint.spec))}, guarded=True)


def _lasting(timers: Iterable[Timer]) -> list[Timer]:
    """Those that must be stored. A pending pod's deadline can be worked out again from its creation."""
    return [timer for timer in timers if timer.event is not Event.POD_PENDING]
