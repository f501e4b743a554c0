"""Where a shape has room and how its fill scores there, kept in step as pods move."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from pumice.scheduler.protocols import ScoresFill
from pumice.scheduler.state.nodes import ALL, FEW_ROWS, Mask, Nodes, Rows, Scores
from pumice.scheduler.state.shapes import Shape

_FILLS_KEPT = 256


class Ranking:
    def __init__(self, shape: Shape, nodes: Nodes, scorers: Sequence[ScoresFill], soon: bool = False) -> None:
        self._shape = shape
        self._nodes = nodes
        self._scorers = scorers
        self._soon = soon
        self._touches = nodes.touches
        self._by_fill: dict[Hashable, float] = {}
        self.scores = self._rank(ALL)
        """The sum of the fill scores, or minus infinity where the shape has no room."""
        self.fits: Mask = self.scores > -np.inf

    def catch_up(self) -> None:
        """Rank again the nodes whose pods have changed."""
        nodes = self._nodes
        if self._touches == nodes.touches:
            return
        touched = nodes.few_touched_since(self._touches, len(nodes) // 4)
        if touched is not None and len(touched) <= FEW_ROWS:
            self._recall(touched)
        else:
            rows = ALL if touched is None else np.fromiter(touched, np.intp)
            self.scores[rows] = scores = self._rank(rows)
            self.fits[rows] = scores > -np.inf
        self._touches = nodes.touches

    def _recall(self, rows: Collection[int]) -> None:
        """NumPy is slow on one row, and like nodes fill up alike, so the answers are remembered."""
        known = self._by_fill
        if len(known) > _FILLS_KEPT:
            known.clear()
        unknown: dict[int, Hashable] = {}
        for row in rows:
            if (score := known.get(fill := self._nodes.fill(row))) is None:
                unknown[row] = fill
            else:
                self._set(row, score)
        if unknown:
            scores = self._rank(np.fromiter(unknown, np.intp)).tolist()
            for (row, fill), score in zip(unknown.items(), scores, strict=True):
                known[fill] = score
                self._set(row, score)

    def _set(self, row: int, score: float) -> None:
        self.scores[row] = score
        self.fits[row] = score > -np.inf

    def _rank(self, rows: Rows) -> Scores:
        fits = self._nodes.present[rows]
        for name, amount in self._shape.request.items():
            fits = fits & (self._nodes.room(name, self._soon, rows) >= amount)
        scores = np.where(fits, 0.0, -np.inf)
        if fits.any():
            for scorer in self._scorers:
                scores += scorer.score_fill(self._shape, rows)
        return scores
