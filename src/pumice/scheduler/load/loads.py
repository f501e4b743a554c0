"""Each node's measured use of CPU and memory, for the plugins that ask for it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pumice.api.quantity import readable_resources
from pumice.scheduler.state.nodes import Nodes, Scores


class Load(NamedTuple):
    cpu: float
    """In percent of the node, as is `memory`."""
    memory: float
    measured: float
    """When."""


class Loads:
    """Holds fresh readings only: whoever fills it takes them out as they go stale."""

    def __init__(self, nodes: Nodes) -> None:
        self.wanted = False
        """A plugin sets this as it is built. Nothing is read otherwise."""
        self.by_node: Mapping[str, Load] = {}
        self.epoch = 0
        """Rises when the readings change."""
        self.watchers: list[Callable[[], None]] = []
        """Plugins' methods, called when they do."""
        self.interval = 0.0
        """Between readings."""
        self.window = 0.0
        """How far back a reading's average reaches."""
        self.source_up = False
        """Whether the last read succeeded."""
        self._nodes = nodes
        self._columns: tuple[tuple[int, int], Scores] = (-1, -1), np.zeros((2, 0))
        self._sizes: tuple[int, dict[int, tuple[int, int]]] = -1, {}

    def replace(self, by_node: Mapping[str, Load]) -> None:
        if by_node != self.by_node:
            self.by_node = by_node
            self.epoch += 1
            for watcher in self.watchers:
                watcher()

    def forget_plugins(self) -> None:
        self.wanted, self.watchers = False, []

    def unmeasured(self) -> list[str]:
        return [node.name for _, node in self._nodes if node.name not in self.by_node]

    def size(self, row: int) -> tuple[int, int]:
        """The CPU and memory that a load is a part of. The columns would count oversubscribed room too."""
        if self._sizes[0] != self._nodes.epoch:
            self._sizes = self._nodes.epoch, {}
        if (size := self._sizes[1].get(row)) is None:
            node = self._nodes.objects[row]
            real = readable_resources(node.status.allocatable) if node else {}
            size = self._sizes[1][row] = real.get("cpu", 0), real.get("memory", 0)
        return size

    def percent(self) -> Scores:
        """CPU and memory, each by row. NaN, which is neither above nor below anything, if not known."""
        nodes = self._nodes
        if self._columns[0] != (epochs := (self.epoch, nodes.epoch)):
            columns = np.full((2, len(nodes)), np.nan)
            for row, node in nodes:
                if load := self.by_node.get(node.name):
                    columns[:, row] = load.cpu, load.memory
            self._columns = epochs, columns
        return self._columns[1]
