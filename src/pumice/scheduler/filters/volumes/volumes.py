"""Runs the volume filters that are switched on, in kube-scheduler's order."""

from pumice.scheduler.filters.volumes.binding import binding
from pumice.scheduler.filters.volumes.limits import AttachLimits
from pumice.scheduler.filters.volumes.restrictions import restrictions
from pumice.scheduler.filters.volumes.zones import zones
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State


class Volumes:
    def __init__(self, state: State, *, check_limits: bool, check_binding: bool, check_zones: bool) -> None:
        self._state = state
        self._limits = AttachLimits(state) if check_limits else None
        self._rules = [binding] * check_binding + [zones] * check_zones
        self._epoch = state.storage.epoch
        self._static = PerShape(state.nodes, self._apply_rules)

    def filter(self, shape: Shape) -> list[Refusal]:
        if not shape.claims:
            return []
        if self._epoch != self._state.storage.epoch:
            self._epoch = self._state.storage.epoch
            self._static = PerShape(self._state.nodes, self._apply_rules)
        # The first two depend on where other pods are, so they cannot be kept.
        limits = self._limits.filter(shape) if self._limits else ()
        return [*restrictions(shape, self._state), *limits, *self._static[shape]]

    def _apply_rules(self, shape: Shape) -> list[Refusal]:
        return [refusal for rule in self._rules for refusal in rule(shape, self._state)]
