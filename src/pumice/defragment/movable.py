"""Which pods a plan may move, and how many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.meta import key_of
from pumice.api.times import parse_duration
from pumice.controllers.migration.filters import refusal
from pumice.controllers.migration.members import members
from pumice.controllers.migration.protections import all_cooled_at, count_evictions
from pumice.controllers.migration.reservations import takes_any_room
from pumice.defragment.last_move import moved_at
from pumice.defragment.settings import Settings
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """What one PodMigrationJob moves: a pod, or all of its gang."""

    gang: Gang
    tasks: list[Task]
    nodes: list[int]
    budgets: list[PodDisruptionBudget]
    """Each as often as it covers one of the pods."""


class Movable:
    """Its answers hold for one instant."""

    def __init__(self, state: State, settings: Settings, now: float) -> None:
        self._state, self._settings, self._now = state, settings, now
        self._cooled = now - parse_duration(settings.arguments.cooldown)
        self._units: dict[Task, Unit | None] = {}
        references = (job.spec.pod_ref for job in state.store[PodMigrationJob].values() if not job.finished)
        self._migrating = {key_of(pod.namespace, pod.name) for pod in references}
        # The rate limiter of a workload must let its moves through in half of the plan's time.
        limiter = settings.migration.object_limiters.workload
        period = parse_duration(limiter.duration)
        refills = parse_duration(settings.arguments.timeout) / 2 // period if period > 0 else None
        self._most_per_workload = None if refills is None else max(limiter.burst, 1) + int(refills)

    def unit(self, task: Task) -> Unit | None:
        if task not in self._units:
            unit = self._units[task] = self._find(task)
            self._units |= dict.fromkeys(unit.tasks if unit else (), unit)
        return self._units[task]

    def affords(self, units: Sequence[Unit]) -> bool:
        settings, tasks = self._settings, [task for unit in units for task in unit.tasks]
        budgets = {budget.key: budget for unit in units for budget in unit.budgets}
        disruptions = Counter(budget.key for unit in units for budget in unit.budgets)
        counts = (
            ([len(tasks)], settings.arguments.max_pods_to_move),
            ([len(tasks)], settings.most_in_total),
            (Counter(row for unit in units for row in unit.nodes).values(), settings.most_per_node),
            (Counter(task.pod.namespace for task in tasks).values(), settings.most_per_namespace),
            (Counter(unit.gang for unit in units).values(), self._most_per_workload),
            *(([n], budgets[key].status.disruptions_allowed) for key, n in disruptions.items()),
        )
        return all(most is None or max(found) <= most for found, most in counts)

    def _find(self, task: Task) -> Unit | None:
        state, gang = self._state, task.gang
        if task.status is not Status.RUNNING or not gang or not gang.group:
            return None
        if moved_at(task.pod, state.store) > self._cooled:
            return None
        if isinstance(pods := members(task.pod, state.store), str):
            return None
        tasks = [
            found for pod in pods if (found := state.tasks.get(pod.uid)) and found.status is Status.RUNNING
        ]
        if len(tasks) < len(pods) or len(pods) > self._settings.arguments.max_pods_to_move:
            return None
        if any(pod.key in self._migrating or not takes_any_room(pod) for pod in pods):
            return None
        if refusal(task.pod, state.store, self._settings.migration):
            return None
        if all_cooled_at(pods, self._now) > self._now or isinstance(count_evictions(pods, state.store), str):
            return None
        budgets = [b for b in state.budgets[task.pod.namespace].values() for pod in pods if b.covers(pod)]
        unit = Unit(gang, tasks, [member.node for member in tasks], budgets)
        return unit if self.affords([unit]) else None
