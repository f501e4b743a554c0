"""A cache for answers that depend only on a shape and on the Node objects."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.shapes import Shape

V = TypeVar("V")

_KEPT = 256
"""Answers are as long as the cluster, so only those of recent shapes stay."""


class PerShape(Generic[V]):
    def __init__(self, nodes: Nodes, compute: Callable[[Shape], V]) -> None:
        self._nodes = nodes
        self._compute = compute
        self._epoch = nodes.epoch
        self._answers: OrderedDict[Shape, V] = OrderedDict()

    def __getitem__(self, shape: Shape) -> V:
        if self._epoch != self._nodes.epoch:
            self._epoch = self._nodes.epoch
            self._answers.clear()
        if shape in self._answers:
            self._answers.move_to_end(shape)
        else:
            if len(self._answers) >= _KEPT:
                self._answers.popitem(last=False)
            self._answers[shape] = self._compute(shape)
        return self._answers[shape]
