"""How many pods of some size each node has room for."""

import math

import numpy as np

from pumice.scheduler.state.nodes import FEW_ROWS, Scores
from pumice.scheduler.state.state import State


class Room:
    """A gang's pods are mostly of one size, so the last answer is kept and only changed rows are redone."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._question: tuple[object, ...] = ()
        self._touches = 0
        self._pods: Scores = np.zeros(0)

    def pods_of(self, size: dict[str, float]) -> Scores:
        nodes, releasing = self._state.nodes, bool(self._state.releasing)
        rows = nodes.few_touched_since(self._touches, FEW_ROWS)
        question = size, releasing, nodes.epoch
        if rows is None or question != self._question:
            self._pods = self._on_all(size, releasing)
        else:
            for row in rows:
                self._pods[row] = self._on(row, size, releasing)
        self._question, self._touches = question, nodes.touches
        return self._pods

    def _on_all(self, size: dict[str, float], releasing: bool) -> Scores:
        nodes = self._state.nodes
        pods = np.full(len(nodes), np.inf)
        for name, amount in size.items():
            room = nodes.room(name, soon=True) if releasing else nodes.idle(name)
            np.minimum(pods, room / amount, out=pods)
        np.floor(pods, out=pods)
        return pods

    def _on(self, row: int, size: dict[str, float], releasing: bool) -> int:
        """As `_on_all`, but NumPy is slow on one row."""
        nodes, pods = self._state.nodes, math.inf
        for name, amount in size.items():
            room = nodes.room_on(row, name, soon=True) if releasing else nodes.idle_on(row, name)
            if room / amount < pods:
                pods = room / amount
        return math.floor(pods)
