from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from pumice.api import keys
from pumice.api.batch import Job, Scope, eviction_scope, job_of
from pumice.api.cooldown import (
    Count,
    cooldown_time,
    count_key,
    digest,
    eviction_limit,
    read_counts,
    write_counts,
)
from pumice.api.effects import Patch
from pumice.api.meta import Object
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import plural
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_UNREADABLE = Veto(f"{keys.MAX_COOLDOWN_TIMES}, as {keys.EVICTION_COUNTS} cannot be read")
_UNFINISHED = [status for status in Status if status not in (Status.VACANT, Status.SUCCEEDED, Status.FAILED)]


class Cdp(Plugin):
    """Cooldown protection: spare pods that have only just started, or were evicted often enough."""

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._claim: Claim | None = None
        self._caps: dict[Hashable, Veto | None] = {}

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim is not self._claim:
            self._claim, self._caps = claim, {}
        holder = self._holder(victim)
        if holder and keys.EVICTION_COUNTS in holder.annotations:
            if (unit := self._unit(victim)) not in self._caps:
                self._caps[unit] = self._cap(holder, self._taken_down(victim))
            if cap := self._caps[unit]:
                return cap
        return _cooling(victim, claim.now)

    def note(self, victims: Sequence[Task]) -> list[Patch] | Veto:
        """The counts may be newer than those that the plan saw, so the caps are checked again."""
        holders: dict[str, Object] = {}
        taken: dict[str, dict[Task, None]] = defaultdict(dict)
        for victim in {self._unit(victim): victim for victim in victims}.values():
            if holder := self._holder(victim):
                holders[holder.uid] = holder
                taken[holder.uid] |= {task: None for task in self._taken_down(victim) if self._limit(task)}
        patches = []
        for uid, tasks in taken.items():
            if not tasks:
                continue
            if cap := self._cap(holders[uid], tasks):
                return cap
            counts = read_counts(holders[uid])
            if (raised := _raised(counts, tasks)) != counts:
                patches.append(write_counts(holders[uid], raised))
        return patches

    def _cap(self, holder: Object, tasks: Iterable[Task]) -> Veto | None:
        try:
            counts = read_counts(holder)
        except ValueError:
            return _UNREADABLE if any(map(self._limit, tasks)) else None
        for task in tasks:
            count = counts.get(count_key(task.pod))
            # A count that already includes this very pod was written for an eviction that has not happened.
            settled = count.evictions if count and digest(task.pod) not in count.last else 0
            if settled and (limit := self._limit(task)) and settled >= limit:
                return Veto(f"{keys.MAX_COOLDOWN_TIMES} (evicted {plural(limit, 'time')} already)")
        return None

    def _job(self, task: Task) -> Job | None:
        return job_of(task.pod, self.state.store[Job])

    def _holder(self, task: Task) -> Object | None:
        """A Job outlives its PodGroup, which goes at each restart."""
        return self._job(task) or (task.gang.group if task.gang else None)

    def _limit(self, task: Task) -> int | None:
        return eviction_limit(task.pod, self._job(task), task.gang.group if task.gang else None)

    def _unit(self, task: Task) -> Hashable:
        """Equal for pods that go down together, by their Job's policy, when one of them is evicted."""
        job = self._job(task)
        return self._unit_in(task, eviction_scope(job, task.role) if job else Scope.POD)

    def _unit_in(self, task: Task, scope: Scope) -> Hashable:
        partition = task.pod.labels.get(keys.PARTITION_ID)
        if scope is Scope.POD or (scope is Scope.PARTITION and partition is None):
            return task
        return (task.gang, task.role, partition)[: 1 + Scope.JOB - scope]

    def _taken_down(self, victim: Task) -> list[Task]:
        job = self._job(victim)
        if not job or not victim.gang or (scope := eviction_scope(job, victim.role)) is Scope.POD:
            return [victim]
        unit = self._unit_in(victim, scope)
        return [task for task in victim.gang.having(*_UNFINISHED) if self._unit_in(task, scope) == unit]


def _cooling(task: Task, now: float) -> Veto | None:
    pod = task.pod
    if not (seconds := cooldown_time(pod)):
        return None
    scheduled = pod.condition("PodScheduled")
    if scheduled and scheduled.status == "True" and scheduled.last_transition_time:
        since = scheduled.last_transition_time.timestamp()
    else:
        since = pod.created if pod.spec.node_name else now
    # The timestamp is rounded down to a second, and the protection must not end early.
    until = since + 1 + seconds
    return Veto(keys.COOLDOWN_TIME, until) if now < until else None


def _raised(counts: dict[str, Count], tasks: Iterable[Task]) -> dict[str, Count]:
    digests = defaultdict(list)
    for task in tasks:
        digests[count_key(task.pod)].append(digest(task.pod))
    raised = dict(counts)
    for key, taken in digests.items():
        if not set(taken) <= set((count := counts.get(key, Count())).last):
            raised[key] = Count(count.evictions + 1, tuple(sorted(taken)))
    return raised
