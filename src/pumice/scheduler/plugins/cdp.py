from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import (
    Count,
    count_key,
    counted,
    evictions_of,
    planned_pods,
    raise_counts,
    read_counts,
    write_counts,
)
from pumice.api.meta import Object
from pumice.api.volcano.batch import Job, Scope, owning_job
from pumice.api.volcano.cooldown import cooled_at, eviction_limit
from pumice.scheduler.eviction.fallout import Fallout, runs
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import plural
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_UNREADABLE = Veto(f"{keys.MAX_COOLDOWN_TIMES}, as {keys.EVICTION_COUNTS} cannot be read")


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
        self._vetoes: dict[Hashable, Veto | None] = {}

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim is not self._claim:
            self._claim, self._vetoes = claim, {}
        if (unit := claim.fallout.unit(victim)) not in self._vetoes:
            loss = _loss(victim, claim.fallout)
            self._vetoes[unit] = _cap(loss) or _cooling(loss.tasks, victim, claim.now)
        return self._vetoes[unit]

    def note(self, victims: Sequence[Task], vetoing: bool) -> list[Patch] | Veto:
        """The counts may be newer than those that the plan saw, so the caps are checked again."""
        fallout = Fallout(self.state.store[Job])
        by_holder: dict[str, list[_Loss]] = defaultdict(list)
        for victim in {fallout.unit(victim): victim for victim in victims}.values():
            loss = _loss(victim, fallout)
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


def _loss(victim: Task, fallout: Fallout) -> _Loss:
    job, scope, tasks = fallout.job(victim), fallout.scope(victim), fallout.pods(victim)
    group = victim.gang.group if victim.gang else None
    absent = {}
    if job and scope > Scope.PARTITION:
        present = {task.pod.name for task in tasks}
        absent = {
            name: limit
            for role, _, name, limit in planned_pods(job, group)
            if limit and name not in present and (scope is Scope.JOB or role == victim.role)
        }
    limits = {task: limit for task in tasks if (limit := eviction_limit(task.pod, job, group))}
    return _Loss(job if owning_job(victim.pod) else group, tasks, limits, absent)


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
        if evictions_of(counts, key) >= limit:
            return Veto(f"{keys.MAX_COOLDOWN_TIMES} (evicted {plural(limit, 'time')} already)")
    return None


def _uncounted(counts: Mapping[str, Count], loss: _Loss) -> dict[str, int]:
    """The counts to raise, with their limits. One that includes this very pod is raised already."""
    fresh = {count_key(task.pod): n for task, n in loss.limits.items() if not counted(counts, task.pod)}
    return fresh | loss.absent if fresh or not loss.limits else {}


def _raised(counts: Mapping[str, Count], losses: Sequence[_Loss]) -> dict[str, Count]:
    victims = [task for loss in losses for task in loss.limits]
    gangs = {task.gang for task in victims if task.gang}
    leaving = (task.pod for gang in gangs for task in gang.having(Status.RELEASING))
    due = (key for loss in losses for key in _uncounted(counts, loss))
    return raise_counts(counts, due, (task.pod for task in victims), leaving)


def _cooling(tasks: Iterable[Task], victim: Task, now: float) -> Veto | None:
    """A restart would take a cooling peer down as surely as its own eviction."""
    until = max((cooled_at(task.pod, now) for task in tasks if task is victim or runs(task)), default=now)
    return Veto(keys.COOLDOWN_TIME, until) if now < until else None
