"""Which of a Job's policies its present state sets off, and which running timers it lets lapse.

Everything is read from the state and nothing from a change, so an outage loses no event.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pumice.api.indexes import NONE, Indexes
from pumice.api.volcano.batch import Action, Event, Policy, Scope, Task
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.census import Census, TaskCensus
from pumice.controllers.job.ledger import Timer


@dataclass(frozen=True, slots=True)
class Policies:
    blueprint: Blueprint
    census: Census
    group_unknown: bool
    now: float

    def review(self, stored: tuple[Timer, ...]) -> list[Timer]:
        """The timers that still hold, and new ones. A repeated event keeps its first deadline."""
        wanted = filter(None, map(self._as_now_written, stored))
        timers = [kept for timer in wanted if (kept := self._what_holds(timer))]
        for raised in self._raised():
            arm(timers, raised)
        return timers

    def escalation(self, fired: Timer, pods: Indexes) -> Timer | None:
        """A restart's own deletions set off PodEvicted only if that is delayed and reaches further."""
        timer = self._match(Event.POD_EVICTED, self.blueprint.task(fired.task), pods)
        return timer if timer and timer.timeout and timer.action.scope > fired.action.scope else None

    def _raised(self) -> Iterator[Timer]:
        found = [self._match(Event.UNKNOWN, None, NONE)] if self._unknown() else []
        for task in self.blueprint.tasks:
            census = self.census[task.name]
            if pods := census.departed:
                found.append(self._match(Event.POD_EVICTED, task, pods))
            excused = census.stored.excused
            for codes, pods in census.roster.failed_with.items():
                found.append(self._match(Event.POD_FAILED, task, (pods & census.failed) - excused, codes))
            for codes, pods in census.roster.left_failed.items():
                timer = self._match(Event.POD_FAILED, task, (pods & census.departed) - excused, codes)
                if timer and not (timer.timeout and timer.action is Action.RESTART_POD):
                    found.append(timer)
            for created, pods in census.roster.pending_since.items():
                found.append(self._match(Event.POD_PENDING, task, pods & census.pending, since=created + 1))
            for event in (Event.TASK_COMPLETED, Event.TASK_FAILED):
                found.append(self._match(event, task, _culprit(event, task, census)))
        return filter(None, found)

    def _as_now_written(self, timer: Timer) -> Timer | None:
        """A running timer follows an edit of its policy's timeout, and ends with its policy."""
        task = self.blueprint.task(timer.task)
        codes = self._exit_codes(timer, task) if task and timer.event is Event.POD_FAILED else frozenset()
        delays = [
            policy.delay
            for policy in self._policies(task)
            if policy.action == timer.action and _matches(policy, timer.event, codes)
        ]
        if timer.timeout in delays:
            return timer
        return replace(timer, timeout=delays[0]) if delays else None

    def _exit_codes(self, timer: Timer, task: Task) -> frozenset[int]:
        """Those that may have set it. A pod that was deleted since could have had any."""
        census = self.census[task.name]
        if timer.pods - (census.failed - _stopped_replacements(timer, census)):
            return frozenset(policy.exit_code for policy in self._policies(task) if policy.exit_code)
        failed_with = census.roster.failed_with
        return frozenset(code for codes, pods in failed_with.items() if pods & timer.pods for code in codes)

    def _policies(self, task: Task | None) -> tuple[Policy, ...]:
        return (*(task.policies if task else ()), *self.blueprint.spec.policies)

    def _what_holds(self, timer: Timer) -> Timer | None:
        if timer.event is Event.UNKNOWN:
            return timer if self._unknown() else None
        if not (task := self.blueprint.task(timer.task)):
            return None
        census = self.census[task.name]
        if timer.event in _OF_TASKS:
            pods = _culprit(timer.event, task, census)
        elif timer.event is Event.POD_PENDING:
            pods = timer.pods & census.pending & census.roster.pending_since.get(timer.since - 1, NONE)
        elif timer.event is Event.POD_FAILED and timer.action is Action.RESTART_POD:
            pods = timer.pods & census.failed  # If it was deleted meanwhile, that was the restart.
        else:
            ran = _stopped_replacements(timer, census) & census.roster.ran
            pods = (timer.pods & census.wanted) - census.running - census.succeeded - ran
        return replace(timer, pods=pods) if pods else None

    def _unknown(self) -> bool:
        return self.group_unknown and not any(task.doomed for task in self.census.tasks.values())

    def _match(
        self,
        event: Event,
        task: Task | None,
        pods: Indexes,
        codes: frozenset[int] = frozenset(),
        since: int | None = None,
    ) -> Timer | None:
        """The task's policies are tried before the Job's, and only the first match counts."""
        if task and not pods:
            return None
        policy = next((policy for policy in self._policies(task) if _matches(policy, event, codes)), None)
        if not policy or not _can_act(action := Action(policy.action), task):
            return None
        # Timestamps are whole seconds. Rounding up makes an action late by less than one, and never early.
        since = since or (math.ceil(self.now) if policy.delay else int(self.now))
        # When Pumice evicts one pod of a training job, the others tend to fail before it is gone.
        free = event is not Event.POD_PENDING and any(task.evicting for task in self.census.tasks.values())
        return Timer(event, action, since, policy.delay, task.name if task else "", pods, free)


_OF_TASKS = (Event.TASK_COMPLETED, Event.TASK_FAILED)


def arm(timers: list[Timer], new: Timer) -> None:
    """Add a timer, for the pods that none like it covers yet."""
    pods = new.pods
    for timer in timers:
        if (timer.event, timer.action, timer.task) == (new.event, new.action, new.task):
            pods -= timer.pods
            if not pods or new.event in _OF_TASKS:
                return
    for position, timer in enumerate(timers):
        if replace(new, pods=timer.pods) == timer:
            timers[position] = replace(timer, pods=timer.pods | pods)
            return
    timers.append(replace(new, pods=pods))


def _matches(policy: Policy, event: Event, codes: frozenset[int]) -> bool:
    if event is Event.POD_PENDING and not policy.delay:
        return False
    return event in policy.all_events or "*" in policy.all_events or policy.exit_code in codes


def _can_act(action: Action, task: Task | None) -> bool:
    """A Job that runs its policies has nothing to resume."""
    if action.scope is Scope.JOB:
        return action is not Action.RESUME_JOB
    return task is not None and (action is not Action.RESTART_PARTITION or task.partition_policy is not None)


def _stopped_replacements(timer: Timer, census: TaskCensus) -> Indexes:
    """The pod whose failure set a timer is older than the timer. One whose eviction did is gone."""
    pods = NONE
    for created, stopped in census.roster.stopped.items():
        if timer.event is Event.POD_EVICTED or created > timer.since:
            pods |= stopped
    return pods - census.doomed


def _culprit(event: Event, task: Task, census: TaskCensus) -> Indexes:
    """The pod that stands for an event of its whole task, if that event holds."""
    if event is Event.TASK_COMPLETED:
        complete = task.replicas and census.succeeded == census.wanted and not census.stored.completed
        return Indexes.of(task.replicas - 1) if complete else NONE
    restarts = census.roster.restarts
    # To Volcano -1 means no limit, and a CRD that sets no minimum lets it through.
    if census.doomed or not 0 < task.max_retry <= census.roster.total_restarts:
        return NONE
    return Indexes.of(max(restarts, key=restarts.__getitem__))
