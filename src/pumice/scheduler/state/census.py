"""Counts of pods by node, summed by topology domain on demand and then kept in step."""

import numpy as np

from pumice.scheduler.state.nodes import Amounts, Groups, Nodes

_GROUPINGS_KEPT = 8


class Tally:
    def __init__(self, nodes: Nodes) -> None:
        self.rows: dict[int, int] = {}
        """Without zeros."""
        self._nodes = nodes
        self._epoch = nodes.epoch
        self._sums: dict[int, tuple[Groups[str], Amounts]] = {}

    def add(self, row: int, amount: int) -> None:
        if total := self.rows.pop(row, 0) + amount:
            self.rows[row] = total
        if self._epoch == self._nodes.epoch:
            for domains, sums in self._sums.values():
                if code := domains.codes[row]:
                    sums[code] += amount

    def by(self, domains: Groups[str]) -> Amounts:
        """The sum for each domain's code, and zero for nodes in none. The next move changes it."""
        if self._epoch != self._nodes.epoch or len(self._sums) > _GROUPINGS_KEPT:
            self._epoch = self._nodes.epoch
            self._sums.clear()
        if id(domains) not in self._sums:
            sums = np.zeros(len(domains.code_of), np.int64)
            if self.rows:
                np.add.at(sums, domains.codes[list(self.rows)], list(self.rows.values()))
                sums[0] = 0
            self._sums[id(domains)] = domains, sums
        return self._sums[id(domains)][1]


class Census:
    """Terminating pods are counted apart, since some rules pass over them."""

    def __init__(self, nodes: Nodes) -> None:
        self.staying = Tally(nodes)
        self.leaving = Tally(nodes)

    def __bool__(self) -> bool:
        return bool(self.staying.rows or self.leaving.rows)

    def add(self, row: int, amount: int, leaving: bool) -> None:
        (self.leaving if leaving else self.staying).add(row, amount)

    def by(self, domains: Groups[str], soon: bool) -> Amounts:
        """With `soon`, as it will be once terminating pods are gone."""
        sums = self.staying.by(domains)
        return sums + self.leaving.by(domains) if self.leaving.rows and not soon else sums
