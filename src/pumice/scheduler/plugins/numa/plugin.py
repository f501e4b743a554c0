from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from pumice.api import keys
from pumice.api.volcano.numa import Numatopology
from pumice.scheduler.plugins.numa.books import Books
from pumice.scheduler.plugins.numa.layout import Layout
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.scores.scale import of_highest
from pumice.scheduler.state.nodes import Amounts, Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task

_NO_POLICY, _TOO_SMALL, _FULL = -1, -2, -3
_FEW_ROWS = 16
_REFUSALS = {
    _NO_POLICY: ("node(s) didn't have the pod's NUMA topology policy", Stage.NUMA),
    _TOO_SMALL: ("node(s) had NUMA nodes too small for the pod", Stage.NUMA),
    _FULL: ("node(s) didn't have enough free CPUs within their NUMA policy", Stage.NUMA_ROOM),
}


class NumaArguments(Arguments, frozen=True):
    weight: Weight = 1
    """The weight of its node score, which runs from 0 to 100."""


@dataclass(slots=True)
class _Need:
    policy: str
    pinned: tuple[int, ...]
    soon: bool
    layouts: list[Layout] | None = None
    by_layout: list[int] = field(default_factory=list)
    """How many NUMA nodes the pod would span, or a key of `_REFUSALS`."""
    spans: Amounts = field(default_factory=lambda: np.zeros(0, np.int64))
    """The same, by row."""
    seen: int = 0
    """How many of the books' changes `spans` shows."""
    refusals: list[Refusal] = field(default_factory=list)
    prefers: bool = False
    """Whether the pod would span more NUMA nodes in one layout than in another."""

    def catch_up(self, books: Books) -> None:
        books.catch_up()
        if books.layouts is self.layouts and self.seen == len(books.changed):
            return
        codes, layouts = books.codes[self.soon], books.layouts
        if afresh := layouts is not self.layouts:
            self.layouts, self.by_layout = layouts, []
        if len(self.by_layout) < len(layouts):
            self.by_layout += map(self._span, layouts[len(self.by_layout) :])
            self.prefers = len(set(self.by_layout) - _REFUSALS.keys()) > 1
        seen, self.seen = self.seen, len(books.changed)
        if afresh or self.seen - seen > _FEW_ROWS:
            self.spans = np.array(self.by_layout).take(codes)
            self._refuse()
            return
        for row in books.changed[seen:]:
            if (span := self.by_layout[codes.item(row)]) != (before := self.spans.item(row)):
                self.spans[row] = span
                if span in _REFUSALS or before in _REFUSALS:
                    self._refuse()

    def _refuse(self) -> None:
        masks = ((self.spans == code, *refusal) for code, refusal in _REFUSALS.items())
        self.refusals = [Refusal(reason, mask, stage) for mask, reason, stage in masks if mask.any()]

    def _span(self, layout: Layout) -> int:
        if self.policy and self.policy != layout.policy:
            return _NO_POLICY
        if (span := layout.span(self.pinned) if layout.policy else 0) is not None:
            return span
        return _TOO_SMALL if layout._replace(free=layout.usable).span(self.pinned) is None else _FULL


class NumaAware(Plugin):
    """Keep a Guaranteed pod off nodes whose kubelet could not align its CPUs, and prefer few NUMA nodes."""

    arguments_type = NumaArguments
    tracks_binding = False
    pod_keys = (keys.NUMA_POLICY,)

    def __init__(self, arguments: NumaArguments, state: State) -> None:
        super().__init__(arguments, state)
        state.aligns_numa = True
        self._weight = arguments.weight
        self._books = Books(state)
        self._need = lru_cache(256)(_Need)

    def track(self, task: Task, sign: int) -> None:
        self._books.track(task, sign)

    def filter(self, task: Task) -> Sequence[Refusal]:
        if not (self.state.store[Numatopology] or _policy(task)) or not (need := self._need_of(task)):
            return ()
        return need.refusals

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        need = self._need_of(task) if _policy(task) else None
        scaled = of_highest(need.spans.astype(np.float64), feasible) if need and need.prefers else None
        return None if scaled is None else self._weight * (100 - scaled)

    def _need_of(self, task: Task) -> _Need | None:
        if (pinned := self._books.pinned(task.shape)) is None:
            return None
        need = self._need(_policy(task), pinned, self.state.neighbours.soon)
        need.catch_up(self._books)
        return need


def _policy(task: Task) -> str:
    policy = task.pod.annotations.get(keys.NUMA_POLICY, "")
    return "" if policy == "none" else policy
