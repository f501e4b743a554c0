"""The HyperNodes as columns. A level divides the nodes among the widest domains at or below one tier."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pumice.api.quantity import Resources
from pumice.api.volcano.scheduling import NetworkTopology
from pumice.api.volcano.topology import HyperNode, resolve
from pumice.scheduler.state.nodes import Mask, Nodes, Scores

Codes = NDArray[np.intp]
"""A domain for each row. Code 0 is for a node in none."""


class Network:
    """True for one epoch of the nodes."""

    def __init__(self, hypernodes: Mapping[str, HyperNode], nodes: Nodes) -> None:
        self.epoch = nodes.epoch
        self.names = [""]
        """By code."""
        self.tiers: list[int] = []
        self.nouns: list[str] = []
        """What each level's domains are called, such as `rack`."""
        self.levels: list[Codes] = []
        self._nodes = nodes
        self._named: dict[str, int] = {}
        self._outside: dict[tuple[int, int], Mask] = {}
        # One that is flagged counts too, so that its tier does not come to mean the whole cluster.
        self._top = max((hypernode.spec.tier for hypernode in hypernodes.values()), default=0)
        if hypernodes:
            self._divide(hypernodes)

    def _divide(self, hypernodes: Mapping[str, HyperNode]) -> None:
        nodes = self._nodes
        found = resolve(hypernodes, {node.name: node for _, node in nodes}).domains.values()
        codes = np.zeros(len(nodes), np.intp)
        for tier, group in groupby(found, lambda domain: domain.tier):
            domains, codes = list(group), codes.copy()
            for domain in domains:
                codes[[nodes.row_of[name] for name in domain.nodes]] = len(self.names)
                self.names.append(domain.name)
            tier_names = [domain.tier_name for domain in domains if domain.tier_name]
            self._named = dict.fromkeys(tier_names, len(self.levels)) | self._named
            self.nouns.append(tier_names[0] if tier_names else f"tier-{tier} HyperNode")
            self.tiers.append(tier)
            self.levels.append(codes)
        if self.levels:
            # Nodes that share every domain are one cell, which keeps the sums for each pod short.
            self._cell_codes, cells = np.unique(np.array(self.levels), axis=1, return_inverse=True)
            self._cells = cells.reshape(-1)
            self._sizes: dict[str, list[Scores]] = {}

    def level_of(self, wish: NetworkTopology) -> int | str | None:
        """The highest level that a hard wish allows, None for the whole cluster, or why there is none."""
        if (tier := wish.highest_tier_allowed) is None:
            if not (name := wish.highest_tier_name):
                return None
            return self._named.get(name, f'no HyperNode has the tierName "{name}" (highestTierName)')
        if self.levels and tier > self._top:
            return None
        if not (within := sum(each <= tier for each in self.tiers)):
            return f"no HyperNode has a tier of {tier} or lower (highestTierAllowed)"
        return within - 1

    def outside(self, level: int, code: int) -> Mask:
        """The nodes that are not in this domain. For code 0, those that are in none."""
        if (mask := self._outside.get((level, code))) is None:
            codes = self.levels[level]
            mask = self._outside[level, code] = codes != code if code else codes == 0
        return mask

    def total(self, level: int, column: NDArray[np.int64] | Mask) -> Scores:
        """By code."""
        return np.bincount(self.levels[level], column, len(self.names)).astype(np.float64, copy=False)

    def fullness(self, request: Resources, weights: Mapping[str, float]) -> list[Scores]:
        """For each level and code, binpack's fraction once the request is added."""
        weights = {name: weight for name, weight in weights.items() if weight and name in request}
        fullness = [np.zeros(len(self.names)) for _ in self.levels]
        for name, weight in weights.items():
            if name not in self._sizes:
                self._sizes[name] = [np.maximum(n, 1) for n in self._totals(self._nodes.allocatable[name])]
            sums = zip(fullness, self._totals(self._nodes.used[name]), self._sizes[name], strict=True)
            for full, used, size in sums:
                full += weight / sum(weights.values()) * np.minimum((used + request[name]) / size, 1)
        return fullness

    def by_node(self, scores: list[Scores]) -> Scores:
        """For each node, the sum of its domains' scores."""
        by_cell: Scores = np.add.reduce([s[codes] for s, codes in zip(scores, self._cell_codes, strict=True)])
        return by_cell[self._cells]

    def _totals(self, column: NDArray[np.int64]) -> list[NDArray[np.intp]]:
        by_cell = np.bincount(self._cells, column)
        return [np.bincount(codes, by_cell, len(self.names)) for codes in self._cell_codes]
