"""Finds nodes for one batch: network domains first, then affinity domains, then pod by pod."""

from collections.abc import Callable, Hashable

from pumice.scheduler.placing.order import by_shape, largest_first, leaders_first, runs
from pumice.scheduler.placing.placer import Fit, Placer
from pumice.scheduler.placing.series import affine_to, homes
from pumice.scheduler.state.gangs import dominant_share, total_request
from pumice.scheduler.state.plan import Plan
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.topology import search
from pumice.scheduler.topology.domains import Tie

_Place = Callable[[list[Task], Fit, list[Task]], Task | None]


class Arranger:
    def __init__(self, state: State, plan: Plan, placer: Placer) -> None:
        self._state = state
        self._plan = plan
        self._placer = placer

    def place(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Adds to `placed`, and returns the first task that found no node. Call it in an attempt."""
        domains = self._placer.domains
        if not (batch and domains.governs(batch[0])):
            return self._place_members(batch, fit, placed)
        tie = next((tie for tie in domains.ties(batch[0]) if not tie.unit.part), None)
        return self._place_close(tie, self._place_parts, batch, fit, placed)

    def _place_parts(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Sub-groups choose their domains, the largest first, before other members scatter the room."""
        parts: dict[Tie | None, list[Task]] = {}
        for task in batch:
            tie = next((tie for tie in self._placer.domains.ties(task) if tie.unit.part), None)
            parts.setdefault(tie, []).append(task)

        def turn(tie: Tie | None) -> tuple[bool, bool, float]:
            size = dominant_share(total_request(parts[tie]), self._state.nodes.total)
            return any(map(affine_to, parts[tie])), not tie or tie.limit is None, -size

        for tie in sorted(parts, key=turn):
            if stuck := self._place_close(tie, self._place_members, parts[tie], fit, placed):
                return stuck
        return None

    def _place_close(
        self, tie: Tie | None, place: _Place, tasks: list[Task], fit: Fit, placed: list[Task]
    ) -> Task | None:
        for home in search.homes(self._placer, tie, tasks, fit) if tie else ():
            with home, self._plan.attempt() as attempt:
                if not place(tasks, fit, []):
                    attempt.keep()
                    placed += tasks
                    return None
        # A soft tie may span the cluster. The filters still keep a hard one, and show who is left over.
        return place(tasks, fit, placed)

    def _place_members(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        ordered = largest_first(batch, self._state.nodes)
        if fit is Fit.TIGHT:
            ordered = by_shape(ordered, lambda task: int(self._placer.feasible(task).sum()))
        if not any(map(affine_to, ordered)):
            return self._place_in_turn(ordered, fit, placed)
        by_selector: dict[Hashable, list[Task]] = {}
        for task in leaders_first(ordered, self._state.neighbours):
            by_selector.setdefault(affine_to(task), []).append(task)
        waiting = list(by_selector.values())
        while waiting:
            # Members may be affine to members that come later, so go round until nothing more is placed.
            misses = [
                (tasks, stuck) for tasks in waiting if (stuck := self._place_series(tasks, fit, placed))
            ]
            if len(misses) == len(waiting):
                # What fits of them stays, for a gang that has pods to spare.
                return self._place_in_turn([task for tasks in waiting for task in tasks], fit, placed)
            waiting = [tasks for tasks, _ in misses]
        return None

    def _place_series(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Place all or none of some tasks that have the same affinity, in another domain if need be."""
        neighbours, selector = self._state.neighbours, affine_to(tasks[0])
        stuck = self._place_all(tasks, fit, placed)
        if not (stuck and selector and neighbours.founds_series(tasks[0])):
            return stuck
        for home in homes(tasks, self._placer, fit):
            neighbours.homes[selector] = home
            try:
                if not self._place_all(tasks, fit, placed):
                    return None
            finally:
                del neighbours.homes[selector]
        return stuck

    def _place_all(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        with self._plan.attempt() as attempt:
            if not (stuck := self._place_in_turn(tasks, fit, [])):
                attempt.keep()
                placed += tasks
        return stuck

    def _place_in_turn(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        status = Status.PIPELINED if fit is Fit.SOON else Status.PLACED
        for run in runs(tasks):
            for task, node in zip(run, self._placer.best_nodes(run, fit), strict=True):
                if node is None:
                    return task
                self._plan.move(task, status, node)
                placed.append(task)
        return None
