"""Scores that depend on where other pods are."""

import math

import numpy as np

from pumice.scheduler.filters.spread import Layout, layouts
from pumice.scheduler.scores.scale import of_range
from pumice.scheduler.state.nodes import Amounts, Mask, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class PodAffinity:
    """The pod's preferred terms, and the terms of pods on nodes that match it."""

    def __init__(self, state: State) -> None:
        self._state = state

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        nodes, neighbours, terms = self._state.nodes, self._state.neighbours, task.shape.terms
        if not (terms or neighbours.selections):
            return None
        pulls = [
            (key, pods, 1) for found in neighbours.matching(task.pod) for key, pods in found.attracted.items()
        ]
        if terms:
            pulls += [(key, neighbours[selector].pods, weight) for selector, key, weight in terms.preferences]
        by_key: dict[str, Amounts] = {}
        for key, pods, weight in pulls:
            if pods:
                by_key[key] = weight * pods.by(nodes.label(key), neighbours.soon) + by_key.get(key, 0)
        if not by_key:
            return None
        first, *others = (
            sums.astype(np.float64).take(nodes.label(key).codes) for key, sums in by_key.items()
        )
        return of_range(sum(others, first), feasible)


class SoftSpread:
    """ScheduleAnyway constraints. A node that lacks one of their labels scores 0."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._layouts = PerShape(state.nodes, self._lay_out)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not (terms := task.shape.terms) or not terms.soft_spread:
            return None
        scored, found = feasible, self._layouts[task.shape]
        for layout in found:
            if layout.unlabelled is not None:
                scored = scored & ~layout.unlabelled
        if not len(rows := np.flatnonzero(scored)):
            return None
        crowding = np.zeros(len(rows))
        for layout in found:
            codes = layout.domains.codes.take(rows)
            weight = math.log(np.count_nonzero(np.bincount(codes)) + 2)
            crowding += (layout.counts(self._state.neighbours) * weight).take(codes)
            crowding += layout.spread.constraint.max_skew - 1
        crowding = np.floor(crowding + 0.5)
        least, most = crowding.min(), crowding.max()
        scores = np.zeros(len(feasible))
        scores[rows] = np.floor(100 * (most + least - crowding) / most) if most else 100
        return scores

    def _lay_out(self, shape: Shape) -> list[Layout]:
        assert shape.terms
        return layouts(shape.terms.soft_spread, shape.spec, self._state.nodes)
