from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import (
    Loss,
    absent_limits,
    evictions_of,
    raise_counts,
    read_counts,
    uncounted,
    write_counts,
)
from pumice.api.meta import Object
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.cooldown import cooled_at, eviction_limit
from pumice.scheduler.eviction.fallout import Fallout, runs
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.reasons import plural
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_UNREADABLE = Veto(f"{keys.MAX_COOLDOWN_TIMES}, as {keys.EVICTION_COUNTS} cannot be read")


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
            holder, loss = _holder(victim, claim.fallout), _loss(victim, claim.fallout)
            self._vetoes[unit] = _cap(holder, loss) or _cooling(claim.fallout.pods(victim), victim, claim.now)
        return self._vetoes[unit]

    def note(self, victims: Sequence[Task], vetoing: bool) -> list[Patch] | Veto:
        """Counts and pods may be newer than those that the plan saw, so they are checked again."""
        fallout, now = Fallout(self.state.store[Job]), self.state.errands.now
        by_holder: dict[str, tuple[Object, dict[Task, Loss]]] = {}
        for victim in {fallout.unit(victim): victim for victim in victims}.values():
            holder, loss = _holder(victim, fallout), _loss(victim, fallout)
            veto = _cap(holder, loss) or _cooling(fallout.pods(victim), victim, now)
            if veto and vetoing:
                return veto
            if holder and loss.limited and veto is not _UNREADABLE:
                by_holder.setdefault(holder.uid, (holder, {}))[1][victim] = loss
        patches = []
        for holder, losses in by_holder.values():
            counts = read_counts(holder)
            gangs = {victim.gang for victim in losses if victim.gang}
            leaving = (task.pod for gang in gangs for task in gang.having(Status.RELEASING))
            if (raised := raise_counts(counts, list(losses.values()), leaving)) != counts:
                patches.append(write_counts(holder, raised))
        return patches


def _holder(victim: Task, fallout: Fallout) -> Object | None:
    """Keeps the counts. A Job outlives its PodGroup, which goes at each restart."""
    if owning_job(victim.pod):
        return fallout.job(victim)
    return victim.gang.group if victim.gang else None


def _loss(victim: Task, fallout: Fallout) -> Loss:
    job, group = fallout.job(victim), victim.gang.group if victim.gang else None
    pods = {task.pod.name: task.pod for task in fallout.pods(victim)}
    present = [(pod, limit) for pod in pods.values() if (limit := eviction_limit(pod, job, group))]
    absent = absent_limits(job, group, {victim.role: fallout.scope(victim)}, pods) if job else {}
    # Another try may pick another victim, and must find the same witness.
    return Loss(present, absent, pods[min(pods)])


def _cap(holder: Object | None, loss: Loss) -> Veto | None:
    if not loss.limited:
        return None
    if not holder:
        return _UNREADABLE
    try:
        counts = read_counts(holder)
    except ValueError:
        return _UNREADABLE
    for key, limit in uncounted(counts, loss).items():
        if evictions_of(counts, key) >= limit:
            return Veto(f"{keys.MAX_COOLDOWN_TIMES} (evicted {plural(limit, 'time')} already)")
    return None


def _cooling(tasks: Iterable[Task], victim: Task, now: float) -> Veto | None:
    """A restart would take a cooling peer down as surely as its own eviction."""
    until = max((cooled_at(task.pod, now) for task in tasks if task is victim or runs(task)), default=now)
    return Veto(keys.COOLDOWN_TIME, until) if now < until else None
