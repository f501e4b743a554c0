"""Scores that depend only on the pod's spec and the Node object."""

import numpy as np

from pumice.api.kubernetes.node import Taint, tolerated
from pumice.scheduler.filters.node_rules import matching_term
from pumice.scheduler.scores.scale import of_highest
from pumice.scheduler.state.nodes import Mask, Nodes, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import Task

_SMALLEST_IMAGE = 23 * 2**20
_LARGEST_IMAGE = 1000 * 2**20


class NodeAffinity:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._weights = PerShape(nodes, self._weigh)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not task.shape.spec.affinity.node_affinity.preferred:
            return None
        return of_highest(self._weights[task.shape.plain], feasible)

    def _weigh(self, shape: Shape) -> Scores:
        weights = np.zeros(len(self._nodes))
        for term in shape.spec.affinity.node_affinity.preferred:
            weights += term.weight * matching_term(term.preference, self._nodes)
        return weights


class Taints:
    """The fewer untolerated PreferNoSchedule taints, the better."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._counts = PerShape(nodes, self._count)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if (counts := self._counts[task.shape.plain]) is None or (
            scaled := of_highest(counts, feasible)
        ) is None:
            return None
        return 100 - scaled

    def repel(self, shape: Shape) -> bool:
        return self._counts[shape.plain] is not None

    def _count(self, shape: Shape) -> Scores | None:
        def untolerated(found: tuple[Taint, ...] | None) -> int:
            return sum(
                t.effect == "PreferNoSchedule" and not tolerated(t, shape.spec.tolerations)
                for t in found or ()
            )

        groups = self._nodes.grouped("taints", lambda node: node.spec.taints)
        counts = [untolerated(found) for found in groups.code_of]
        return np.array(counts, np.float64)[groups.codes] if any(counts) else None


class ImageLocality:
    """An image counts by its size and by the share of nodes that have it, so that pods do not pile up."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._epoch = nodes.images.epoch
        self._scores = PerShape(nodes, self._measure)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not self._nodes.images.holders:
            return None
        if self._epoch != self._nodes.images.epoch:
            self._epoch = self._nodes.images.epoch
            self._scores = PerShape(self._nodes, self._measure)
        return self._scores[task.shape.plain]

    def _measure(self, shape: Shape) -> Scores | None:
        nodes, containers = self._nodes, shape.spec.init_containers + shape.spec.containers
        held = [rows for c in containers if (rows := nodes.images.holders.get(_tagged(c.image)))]
        if not held:
            return None
        sizes = np.zeros(len(nodes))
        for rows in held:
            sizes[list(rows)] += next(iter(rows.values())) * len(rows) // nodes.count
        largest = _LARGEST_IMAGE * len(containers)
        excess: Scores = sizes.clip(_SMALLEST_IMAGE, largest) - _SMALLEST_IMAGE
        return 100 * excess // (largest - _SMALLEST_IMAGE)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
