import numpy as np
from msgspec import field

from pumice.scheduler.plugins.resource_weights import check_weighed, resource_weights
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.state.nodes import Rows, Scores
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State


class BinpackArguments(Arguments, frozen=True):
    weight: Weight = field(default=1, name="binpack.weight")
    """The weight of the whole score, which runs from 0 to 100."""
    cpu: Weight = field(default=1, name="binpack.cpu")
    """The weight of CPU in how full a node is. Only what the pod requests counts."""
    memory: Weight = field(default=1, name="binpack.memory")
    """The weight of memory."""
    resources: str = field(default="", name="binpack.resources")
    """Further resources, separated by commas."""
    weights: dict[str, Weight] = field(default={}, name="binpack.resources.*")
    """The weight of one that is listed there, or else 1."""

    def __post_init__(self) -> None:
        check_weighed("binpack.resources", self.weights, self.resource_weights)

    @property
    def resource_weights(self) -> dict[str, float]:
        return resource_weights(self.cpu, self.memory, self.resources, self.weights)


class Binpack(Plugin):
    """Prefer fuller nodes, so that empty ones stay free for large gangs."""

    arguments_type = BinpackArguments

    def __init__(self, arguments: BinpackArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weight = arguments.weight
        self._weights = arguments.resource_weights

    def score_fill(self, shape: Shape, rows: Rows) -> Scores:
        nodes = self.state.nodes
        weights = {name: weight for name, weight in self._weights.items() if weight and name in shape.request}
        scores = np.zeros(nodes.present[rows].shape)
        for name, weight in weights.items():
            scale = 100 * self._weight * weight / sum(weights.values())
            after = nodes.used[name][rows] + shape.request[name]
            scores += scale * after / np.maximum(nodes.allocatable[name][rows], 1)
        return scores
