"""A gap is what a node has free. Nodes with equal gaps get one number, and so share their scores."""

import numpy as np
from numpy.typing import NDArray

from pumice.api import keys
from pumice.scheduler.state.nodes import Amounts, Rows
from pumice.scheduler.state.state import State

CPU, MEMORY, WHOLE = range(3)
"""The first columns of a gap."""
CARDS = slice(3, None)
SIZE, FREE, CORES, OPEN = range(4)
"""The columns of each card that follows: its memory, free memory, free cores, and if it takes more pods."""

_RESOURCES = ("cpu", "memory", keys.GPU)
_ALL_CORES = 100


class Gaps:
    def __init__(self, state: State) -> None:
        self._nodes, self._cards = state.nodes, state.cards
        self.numbers: NDArray[np.intp] = np.zeros(0, np.intp)
        """Each row's gap."""
        self.table: Amounts = np.zeros((0, 0), np.int64)
        """The gaps by number, with room for more."""
        self._known: dict[bytes, int] = {}
        self._touches = 0
        self._epoch = -1

    def update(self) -> bool:
        """Read the rows that changed. True if the numbers were dealt anew, so that the old ones are void."""
        nodes = self._nodes
        if self._epoch == nodes.epoch and self._touches == nodes.touches:
            return False
        rows = nodes.touched_since(self._touches) if self._epoch == nodes.epoch else slice(None)
        self._epoch, self._touches = nodes.epoch, nodes.touches
        gaps = self.read(rows)
        anew = (
            len(self.numbers) != len(nodes)
            or gaps.shape[1] != self.table.shape[1]
            or len(self._known) + len(gaps) > len(self.table)
        )
        if anew:
            rows = slice(None)
            gaps = self.read(rows)
            self._known.clear()
            self.numbers = np.zeros(len(nodes), np.intp)
            self.table = np.zeros((3 * len(nodes), gaps.shape[1]), np.int64)
        numbers = [self._known.setdefault(gap.tobytes(), len(self._known)) for gap in gaps]
        self.table[numbers], self.numbers[rows] = gaps, numbers
        return anew

    def read(self, rows: Rows) -> Amounts:
        nodes, cards = self._nodes, self._cards
        width = cards.memory.shape[1] if cards.on else 0
        free = [nodes.idle(name, rows) for name in _RESOURCES]
        gaps = np.empty((len(free[0]), len(free) + 4 * width), np.int64)
        gaps[:, CPU], gaps[:, MEMORY], gaps[:, WHOLE] = free
        if width:
            columns = gaps[:, CARDS]
            columns[:, SIZE::4] = size = cards.memory[rows]
            columns[:, FREE::4] = size - cards.used_memory[rows]
            columns[:, CORES::4] = cores = _ALL_CORES - cards.used_cores[rows]
            columns[:, OPEN::4] = (cards.used_slots[rows] < cards.slots[rows]) & (cores > 0)
        return np.maximum(gaps, 0, out=gaps)
