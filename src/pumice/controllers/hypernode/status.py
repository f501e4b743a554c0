"""Counts each HyperNode's members, and reports on it what is wrong with it."""

import math
from collections.abc import Iterator
from typing import Any

from pumice.api.effects import Effect, Failure, Lane, WakeAt
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Key
from pumice.api.patches import patch_status
from pumice.api.volcano.topology import HyperNode, Topology, resolve
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

PAUSE = 1.0
"""Between passes over all nodes, so that a burst of changes costs a few passes."""


class HyperNodeStatuses:
    name = "hypernode-controller"
    kinds = (HyperNode, Node)

    def __init__(self, store: Store) -> None:
        self._store = store
        self._topology: Topology | None = None
        self._next_pass = -math.inf

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        old, new = change.old, change.new
        if change.kind is HyperNode:
            yield change.latest.key
        if old and new and (old.spec == new.spec if change.kind is HyperNode else old.labels == new.labels):
            return
        if self._topology is not None:
            self._topology = None
            yield from self._store[HyperNode]

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not (hypernode := self._store[HyperNode].get(key)):
            return []
        if self._topology is None:
            if now < self._next_pass:
                return [WakeAt(self._next_pass)]
            self._topology = resolve(self._store[HyperNode], self._store[Node])
            self._next_pass = now + PAUSE
        effects = report_problem(hypernode, self._topology.problems.get(key))
        count = domain.members if (domain := self._topology.domains.get(key)) else 0
        if count != (hypernode.status.node_count or 0):
            effects.append(patch_status(hypernode, {"nodeCount": count}, guarded=False, lane=Lane.REPORT))
        return effects
