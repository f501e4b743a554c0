"""Keeps gangs whole: a lost member's room is kept for its replacement, and a half-bound gang is let go."""

from collections import Counter
from collections.abc import Collection

from pumice.api.effects import Cause, Chain, Ground
from pumice.api.evictions import delete_and_tell, unnoted
from pumice.api.quantity import add
from pumice.api.times import format_duration
from pumice.api.volcano.batch import Job
from pumice.runtime.timers import Timers, earliest
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.plugins.conformance import critical
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED, Status, Task

VACANCY_KEPT = 30.0
"""After the lost member's grace period."""
HALF_BOUND_KEPT = 60.0

_SETTLED = (Status.BOUND, Status.RUNNING, Status.SUCCEEDED, Status.FAILED)


class Wholeness:
    def __init__(self, name: str, scheduler_names: Collection[str]) -> None:
        self._name = name
        self._scheduler_names = scheduler_names
        self._vacancies = Timers[Gang]()
        self._half_bound = Timers[Gang]()

    def keep_room(self, lost: Task, node: int, placement: Placement, now: float) -> None:
        """The replacement does not exist yet, so the order of gangs alone would not save its place."""
        gang, state = lost.gang, placement.state
        if not gang or not gang.count(*STARTED) or not state.nodes.objects[node]:
            return
        if _complete(gang, placement):
            return
        state.move(Task(lost.pod, lost.shape, gang, lost.role), Status.VACANT, node)
        add(gang.owed, lost.shape.request)
        gone = lost.pod.metadata.deletion_timestamp
        self._vacancies.set(gang, max(now, gone.timestamp() if gone else 0) + VACANCY_KEPT)

    def review(self, gang: Gang, placement: Placement, now: float) -> None:
        """Note whether the gang is whole, after anything about it has changed."""
        if gang.reserves:
            return
        started, ready = gang.count(*STARTED), _complete(gang, placement)
        if gang.group and _minimum_is_bound(gang):
            gang.whole = gang.ran = True
            placement.state.claims.stale[gang] = None
        elif not started:
            gang.whole = False
        if gang.owed and (ready or not started or not gang.group):
            self._vacancies.set(gang, now)
        if gang.whole or not started or not gang.group or (ready and not gang.count(Status.BINDING)):
            self._half_bound.cancel(gang)
        else:
            self._half_bound.no_later(gang, now + HALF_BOUND_KEPT)

    def give_up_room(self, placement: Placement, now: float) -> list[Gang]:
        """End the vacancies that nobody came for, and name their gangs."""
        due = list(self._vacancies.pop_due(now))
        gangs = [gang for gang in due if gang.count(Status.VACANT)]
        for gang in due:
            gang.owed = {}
            for vacancy in gang.having(Status.VACANT):
                placement.state.move(vacancy, Status.ABSENT)
        return gangs

    def release_half_bound(self, placement: Placement, now: float) -> list[Chain]:
        chains = []
        for gang in list(self._half_bound.pop_due(now)):
            # Look again soon: the deletions may fail, or binds may still be on their way.
            self._half_bound.set(gang, now + 5)
            if _complete(gang, placement):
                continue
            pods = [
                task.pod
                for task in gang.having(Status.BOUND, Status.RUNNING)
                if task.pod.spec.scheduler_name in self._scheduler_names
                and not (placement.tiers.spares_critical and critical(task))
            ]
            bound = gang.count(*_SETTLED)
            part = f"only {bound} of its {gang.min_member} pods"
            if bound >= gang.min_member:
                part = "less than its minTaskMember"
            message = (
                f'Pod is evicted, because PodGroup "{gang.name}" had {part} '
                f"bound for {format_duration(HALF_BOUND_KEPT)}"
            )
            jobs = placement.state.store[Job]
            if notes := unnoted(pods, jobs):
                chains.append(Chain(self._name, None, notes))
                self._half_bound.set(gang, now + 1)
                continue
            cause = Cause(Ground.GANG_RELEASE, message)
            chains += [Chain(self._name, None, delete_and_tell(pod, cause)) for pod in pods]
        return chains

    def due(self) -> float | None:
        return earliest(self._vacancies.next(), self._half_bound.next())


def _complete(gang: Gang, placement: Placement) -> bool:
    """A promise does not count: the terminating pod that it rests on may never leave."""
    return placement.tiers.grouping.ready(gang) and not gang.count(Status.PIPELINED)


def _minimum_is_bound(gang: Gang) -> bool:
    if gang.count(*_SETTLED) < max(gang.min_member, 1):
        return False
    if gang.whole or not (minimums := gang.role_minimums):
        return True
    return not Counter(minimums) - Counter(task.role for task in gang.having(*_SETTLED))
