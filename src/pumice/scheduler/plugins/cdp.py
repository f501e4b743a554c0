from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import Count, count_key, digest, planned_pods, read_counts, write_counts
from pumice.api.kubernetes.conditions import true_since
from pumice.api.meta import Object
from pumice.api.volcano.batch import Job, Scope, eviction_scope, job_of, owning_job
from pumice.api.volcano.cooldown import cooldown_time, eviction_limit
from pumice.scheduler.eviction.terms import Claim, Veto, unit_of
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import plural
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Status, Task

_UNREADABLE = Veto(f"{keys.MAX_COOLDOWN_TIMES}, as {keys.EVICTION_COUNTS} cannot be read")
_PODS = [status for status in Status if status is not Status.VACANT]
_NEVER = Count()


@dataclass(frozen=True, slots=True)
class _Loss:
    """What goes down with one victim."""

    holder: Object | None
    """Keeps the counts. A Job outlives its PodGroup, which goes at each restart."""
    tasks: list[Task]
    limits: dict[Task, int]
    absent: dict[str, int]
    """The limits of pods that the Job lacks just now. They count too, or pods could escape in turn."""


class Cdp(Plugin):
    """Cooldown protection: spare pods that have only just started, or were evicted often enough."""

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._claim: Claim | None = None
        self._losses = _Losses(state)
        self._vetoes: dict[Hashable, Veto | None] = {}

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim is not self._claim:
            self._claim, self._losses, self._vetoes = claim, _Losses(self.state), {}
        if (unit := self._losses.unit(victim)) not in self._vetoes:
            loss = self._losses.of(victim)
            self._vetoes[unit] = _cap(loss) or _cooling(loss.tasks, victim, claim.now)
        return self._vetoes[unit]

    def note(self, victims: Sequence[Task], vetoing: bool) -> list[Patch] | Veto:
        """The counts may be newer than those that the plan saw, so the caps are checked again."""
        losses = _Losses(self.state)
        by_holder: dict[str, list[_Loss]] = defaultdict(list)
        for victim in {losses.unit(victim): victim for victim in victims}.values():
            loss = losses.of(victim)
            veto = _cap(loss)
            if veto and vetoing:
                return veto
            if loss.holder and (loss.limits or loss.absent) and veto is not _UNREADABLE:
                by_holder[loss.holder.uid].append(loss)
        patches = []
        for lost in by_holder.values():
            holder = lost[0].holder
            assert holder
            counts = read_counts(holder)
            if (raised := _raised(counts, lost)) != counts:
                patches.append(write_counts(holder, raised))
        return patches


class _Losses:
    """Answers from the Jobs' policies as they are now."""

    def __init__(self, state: State) -> None:
        self._jobs = state.store[Job]
        self._scopes: dict[tuple[Gang | None, str], Scope] = {}

    def unit(self, task: Task) -> Hashable:
        """Equal for pods that take down the same pods."""
        return unit_of(task, self._scope(task))

    def of(self, victim: Task) -> _Loss:
        job, gang, scope = job_of(victim.pod, self._jobs), victim.gang, self._scope(victim)
        group = gang.group if gang else None
        tasks, absent = [victim], {}
        if job and gang and (unit := unit_of(victim, scope)) is not victim:
            tasks = [task for task in gang.having(*_PODS) if unit_of(task, scope) == unit]
            if scope > Scope.PARTITION:
                present = {task.pod.name for task in tasks}
                absent = {
                    name: limit
                    for role, _, name, limit in planned_pods(job, group)
                    if limit and name not in present and (scope is Scope.JOB or role == victim.role)
                }
        limits = {task: limit for task in tasks if (limit := eviction_limit(task.pod, job, group))}
        return _Loss(job if owning_job(victim.pod) else group, tasks, limits, absent)

    def _scope(self, task: Task) -> Scope:
        if not (job := job_of(task.pod, self._jobs)):
            return Scope.POD
        if (key := (task.gang, task.role)) not in self._scopes:
            self._scopes[key] = eviction_scope(job, task.role)
        return self._scopes[key]


def _cap(loss: _Loss) -> Veto | None:
    if not (loss.limits or loss.absent):
        return None
    if not loss.holder:
        return _UNREADABLE
    try:
        counts = read_counts(loss.holder)
    except ValueError:
        return _UNREADABLE
    for key, limit in _uncounted(counts, loss).items():
        if counts.get(key, _NEVER).evictions >= limit:
            return Veto(f"{keys.MAX_COOLDOWN_TIMES} (evicted {plural(limit, 'time')} already)")
    return None


def _uncounted(counts: Mapping[str, Count], loss: _Loss) -> dict[str, int]:
    """The counts to raise, with their limits. One that includes this very pod is raised already."""
    fresh = {
        key: limit
        for task, limit in loss.limits.items()
        if digest(task.pod) not in counts.get(key := count_key(task.pod), _NEVER).last
    }
    return fresh | loss.absent if fresh or not loss.limits else {}


def _raised(counts: Mapping[str, Count], losses: Sequence[_Loss]) -> dict[str, Count]:
    """One decision raises a count by one, however many of its victims share that count."""
    taken: dict[str, set[str]] = defaultdict(set)
    for task in (task for loss in losses for task in loss.limits):
        taken[count_key(task.pod)].add(digest(task.pod))
    # An earlier decision about pods that share a count may still be under way.
    gangs = {task.gang for loss in losses for task in loss.limits}
    for task in (task for gang in gangs if gang for task in gang.having(Status.RELEASING)):
        if (mark := digest(task.pod)) in counts.get(key := count_key(task.pod), _NEVER).last:
            taken[key].add(mark)
    due = dict.fromkeys(key for loss in losses for key in _uncounted(counts, loss))
    return {**counts} | {
        key: Count(counts.get(key, _NEVER).evictions + 1, tuple(sorted(taken[key]))) for key in due
    }


def _cooling(tasks: Iterable[Task], victim: Task, now: float) -> Veto | None:
    """A restart would take a cooling peer down as surely as its own eviction."""
    placed = (
        task
        for task in tasks
        if task is victim
        or task.status in STARTED
        or (task.pod.spec.node_name and not (task.pod.finished or task.pod.terminating))
    )
    until = max((_cooled_at(task, now) for task in placed), default=now)
    return Veto(keys.COOLDOWN_TIME, until) if now < until else None


def _cooled_at(task: Task, now: float) -> float:
    pod = task.pod
    if not (seconds := cooldown_time(pod)):
        return now
    if (since := true_since(pod.condition("PodScheduled"))) is None:
        since = pod.created if pod.spec.node_name else now
    # The timestamp is rounded down to a second, and the protection must not end early.
    return since + 1 + seconds
