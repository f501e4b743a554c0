from collections.abc import Sequence

import numpy as np
from msgspec import field

from pumice.api import keys
from pumice.scheduler.protocols import Arguments, Plugin, ScoresNodes, Weight
from pumice.scheduler.scores.node_preferences import ImageLocality, NodeAffinity, Taints
from pumice.scheduler.scores.pod_preferences import PodAffinity, SoftSpread
from pumice.scheduler.state.nodes import Mask, Rows, Scores
from pumice.scheduler.state.shapes import ASSUMED, Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class NodeOrderArguments(Arguments, frozen=True):
    least_requested: Weight = field(default=1, name="leastrequested.weight")
    """Prefer free CPU and memory."""
    most_requested: Weight = field(default=0, name="mostrequested.weight")
    """Prefer used CPU and memory."""
    balanced: Weight = field(default=1, name="balancedresource.weight")
    """Prefer even use of CPU, memory and, if requested, `nvidia.com/gpu`."""
    node_affinity: Weight = field(default=2, name="nodeaffinity.weight")
    """Follow preferred node affinity."""
    pod_affinity: Weight = field(default=2, name="podaffinity.weight")
    """Follow preferred pod affinity and anti-affinity."""
    taints: Weight = field(default=3, name="tainttoleration.weight")
    """Avoid `PreferNoSchedule` taints."""
    images: Weight = field(default=1, name="imagelocality.weight")
    """Prefer nodes that have the images."""
    spread: Weight = field(default=2, name="podtopologyspread.weight")
    """Follow `ScheduleAnyway` spread constraints."""


class NodeOrder(Plugin):
    """kube-scheduler's scores, each from 0 to 100, times a weight."""

    arguments_type = NodeOrderArguments

    def __init__(self, arguments: NodeOrderArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weights = arguments
        self._taints = Taints(state.nodes)
        preferences: list[tuple[float, ScoresNodes]] = [
            (arguments.node_affinity, NodeAffinity(state.nodes)),
            (arguments.pod_affinity, PodAffinity(state)),
            (arguments.taints, self._taints),
            (arguments.images, ImageLocality(state.nodes)),
            (arguments.spread, SoftSpread(state)),
        ]
        self._preferences = [(weight, preference) for weight, preference in preferences if weight]

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        total = None
        for weight, preference in self._preferences:
            if (scores := preference.score(task, feasible)) is not None:
                total = weight * scores if total is None else total + weight * scores
        return total

    def steady(self, run: Sequence[Task]) -> bool:
        """Node affinity and taints are scaled over the feasible nodes, of which a placement may fill one."""
        shape = run[0].shape
        scaled = shape.spec.affinity.node_affinity.preferred or self._taints.repel(shape)
        return not (scaled or self.state.neighbours.concern(run))

    def score_fill(self, shape: Shape, rows: Rows) -> Scores:
        weights = self._weights
        requested = (
            self._fraction(shape, "cpu", rows, True) + self._fraction(shape, "memory", rows, True)
        ) / 2
        scores = 100 * (weights.least_requested * (1 - requested) + weights.most_requested * requested)
        if weights.balanced and not shape.best_effort:
            names = ("cpu", "memory", keys.GPU) if keys.GPU in shape.request else ("cpu", "memory")
            fractions = [self._fraction(shape, name, rows, False) for name in names]
            mean = sum(fractions) / len(names)
            deviation = np.sqrt(sum((fraction - mean) ** 2 for fraction in fractions) / len(names))
            scores += 100 * weights.balanced * (1 - deviation)
        return scores

    def _fraction(self, shape: Shape, name: str, rows: Rows, assuming: bool) -> Scores:
        """How full the nodes would be with the pod on them."""
        nodes = self.state.nodes
        after = nodes.used[name][rows] + shape.request.get(name, 0)
        if assuming and (ASSUMED[name] in nodes.used or ASSUMED[name] in shape.load):
            after += nodes.used[ASSUMED[name]][rows] + shape.load.get(ASSUMED[name], 0)
        return np.minimum(after / np.maximum(nodes.allocatable[name][rows], 1), 1.0)
