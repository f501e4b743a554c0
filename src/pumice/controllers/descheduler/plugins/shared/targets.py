"""Where the pods that a plugin picks could go, so that it counts no room twice."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Round
from pumice.controllers.migration.node_rules import rules_of, welcomes

Mask = NDArray[np.bool_]


class Targets:
    """A question is a few array operations. Pods with the same rules share one pass over the nodes."""

    def __init__(self, round: Round, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.rows = {node.name: row for row, node in enumerate(nodes)}
        self._round = round
        self._free: dict[str, NDArray[np.float64]] = {}
        self._masks: dict[Hashable, Mask] = {}

    def where(self, test: Callable[[Pod, Node], bool], pod: Pod) -> Mask:
        """`test` reads only the pod's selector, node affinity and tolerations."""
        if (key := (test, rules_of(pod))) not in self._masks:
            self._masks[key] = np.array([test(pod, node) for node in self.nodes], dtype=bool)
        return self._masks[key]

    def open_to(self, pod: Pod) -> Mask:
        """The other nodes that welcome the pod and have room for it."""
        mask = self.where(welcomes, pod).copy()
        for name, amount in self._round.request(pod).items():
            if amount:
                mask &= self._free_of(name) >= amount
        if (own := self.rows.get(pod.spec.node_name)) is not None:
            mask[own] = False
        return mask

    def find(self, pod: Pod, among: Mask | None = None) -> int | None:
        mask = self.open_to(pod) if among is None else self.open_to(pod) & among
        return int(mask.argmax()) if mask.any() else None

    def charge(self, pod: Pod, row: int, times: int = 1) -> None:
        for name, amount in self._round.request(pod).items():
            self._free_of(name)[row] -= amount * times

    def move(self, pod: Pod, evict: Callable[[], bool], among: Mask | None = None) -> int | None:
        """Evict the pod if a node is open to it, and give the row of that node."""
        if (row := self.find(pod, among)) is None or not evict():
            return None
        self.charge(pod, row)
        return row

    def _free_of(self, name: str) -> NDArray[np.float64]:
        if name not in self._free:
            whole = [self._round.allocatable(node).get(name, 0) for node in self.nodes]
            used = [self._round.requested(node).get(name, 0) for node in self.nodes]
            self._free[name] = np.subtract(whole, used, dtype=float)
        return self._free[name]
