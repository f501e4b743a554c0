"""Runs the volume filters that are switched on, in kube-scheduler's order."""

from collections.abc import Callable, Sequence

from pumice.runtime.errands import Errand
from pumice.scheduler.filters.volumes.binding import binding
from pumice.scheduler.filters.volumes.limits import AttachLimits
from pumice.scheduler.filters.volumes.matching import Matching
from pumice.scheduler.filters.volumes.prebind import PreBind
from pumice.scheduler.filters.volumes.restrictions import restrictions
from pumice.scheduler.filters.volumes.zones import zones
from pumice.scheduler.reasons import Blocker, Refusal
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class Volumes:
    """Asked only about pods that have claims."""

    def __init__(self, state: State, *, check_limits: bool, check_binding: bool, check_zones: bool) -> None:
        self._state = state
        self._limits = AttachLimits(state) if check_limits else None
        self._matching = Matching(state)
        self._binds = check_binding
        self._rules = [binding] * check_binding + [zones] * check_zones
        self._epoch = state.storage.epoch
        self._static = PerShape(state.nodes, self._apply_rules)

    def filter(self, shape: Shape) -> list[Refusal]:
        if self._epoch != self._state.storage.epoch:
            self._epoch = self._state.storage.epoch
            self._static = PerShape(self._state.nodes, self._apply_rules)
        # All but the static rules depend on where other pods are, so they cannot be kept.
        limits = self._limits.filter(shape) if self._limits else ()
        unbound = self._matching.filter(shape) if self._binds else ()
        return [*restrictions(shape, self._state), *limits, *self._static[shape], *unbound]

    def score(self, task: Task) -> Scores | None:
        return self._matching.room_for_sharers(task) if self._binds else None

    def track(self, task: Task, sign: int) -> None:
        if self._binds:
            self._matching.track(task, sign)

    def unbound(self, tasks: Sequence[Task]) -> bool:
        return not self._matching.claims_of.keys().isdisjoint(tasks)

    def bind(
        self, gang: Gang, tasks: Sequence[Task], timeout: int, ready: Callable[[Gang], bool]
    ) -> Errand[Blocker | None]:
        return PreBind(self._state, self._matching, gang, tasks).run(timeout, ready)

    def _apply_rules(self, shape: Shape) -> list[Refusal]:
        return [refusal for rule in self._rules for refusal in rule(shape, self._state)]
