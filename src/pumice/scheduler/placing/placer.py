"""Finds the best node for one task, looking at every node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

import numpy as np

from pumice.api.quantity import Resources
from pumice.scheduler.placing.ranking import Ranking
from pumice.scheduler.reasons import Refusal, Stage, no_node_sentence, pre_filter
from pumice.scheduler.reservations.access import Access
from pumice.scheduler.state.nodes import FEW_ROWS, Amounts, Mask, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.tiers import Tiers

_MOST_COPIES = 2**31
_RESERVED_SCORE = 500_000.0
_REGARDLESS_OF_PODS = (
    Stage.PRE_FILTER,
    Stage.CORDON,
    Stage.TAINTS,
    Stage.NODE_AFFINITY,
    Stage.REVOCABLE_ZONE,
    Stage.NODE_GROUP,
    Stage.GANG_DOMAIN,
    Stage.VOLUME_BINDING,
    Stage.VOLUME_ZONE,
    Stage.CARDS,
    Stage.NUMA,
)


class Fit(Enum):
    BEST = auto()
    """The highest score among the nodes that have room now."""
    TIGHT = auto()
    """The least room to spare, whatever the scores, to pack a gang that would not fit otherwise."""
    SOON = auto()
    """The highest score, counting the room of terminating pods as free."""


@dataclass(slots=True)
class _Copies:
    by_node: Amounts
    touches: int


class Placer:
    def __init__(self, state: State, tiers: Tiers) -> None:
        self.nodes = nodes = state.nodes
        self.access = Access(state, self)
        self.domains = tiers.domains
        self._tiers = tiers
        self._rankings = PerShape(nodes, lambda shape: Ranking(shape, nodes, tiers.fill_scorers))
        self._copies = PerShape(nodes, lambda shape: _Copies(self.copies_by_node(shape, True), nodes.touches))

    def best_node(self, task: Task, fit: Fit = Fit.BEST) -> int | None:
        """Of equal nodes the first wins, so the same input always gives the same placement."""
        if not self.nodes.count:
            return None
        if not self.access.special(task):
            return self._best_free_node(task, fit)
        access, soon = self.access, fit is Fit.SOON
        if (row := next(access.entitled(task, soon), None)) is not None or access.confinement(task):
            return row
        row = self._best_free_node(task, fit)
        return next(access.borrowed(task, soon), None) if row is None else row

    def best_nodes(self, run: Sequence[Task], fit: Fit) -> Iterator[int | None]:
        """`best_node` for a gang's pods of one shape. Place each before asking for the next."""
        if fit is Fit.BEST and len(run) > 1 and self.nodes.count and self._steady(run):
            return self._best_steady_nodes(run)
        return (self.best_node(task, fit) for task in run)

    def _steady(self, run: Sequence[Task]) -> bool:
        """Whether placing one of them changes nothing for the next but how full a node is."""
        first = run[0]
        if not first.gang or first.gang.reserves or self.domains.governs(first):
            return False
        return self._tiers.steady(run) and not any(map(self.access.special, run))

    def _best_steady_nodes(self, run: Sequence[Task]) -> Iterator[int | None]:
        first, ranking = run[0], self._ranking(run[0].shape)
        scores = (scorer.score(first, ranking.fits) for scorer in self._tiers.scorers)
        extras = [extra for extra in scores if extra is not None]
        if refused := [refusal.nodes for refusal in self.filter(first)]:
            extras.append(np.where(reduce(np.logical_or, refused), -np.inf, 0.0))
        for _ in run:
            ranking.catch_up()
            total = sum(extras, ranking.scores)
            best = int(total.argmax())
            yield best if total.item(best) > -np.inf else None

    def _best_free_node(self, task: Task, fit: Fit) -> int | None:
        if fit is Fit.SOON:
            ranking = Ranking(task.shape, self.nodes, self._tiers.fill_scorers, soon=True)
        else:
            ranking = self._ranking(task.shape)
        scores, feasible = ranking.scores, ranking.fits
        for refusal in self.filter(task):
            feasible = feasible & ~refusal.nodes
        if not feasible[feasible.argmax()]:  # Quicker than `any`.
            return None
        if fit is Fit.TIGHT:
            return int(np.where(feasible, self._slack(task.shape), np.inf).argmin())
        total = scores
        for scorer in self._tiers.scorers:
            if (extra := scorer.score(task, feasible)) is not None:
                total = np.add(total, extra, out=None if total is scores else total)
        best = total.argmax()
        return int(best if feasible[best] else np.where(feasible, total, -np.inf).argmax())

    def takes(self, task: Task, row: int, soon: bool) -> bool:
        """Whether the task may go on this node, in free or in reserved room."""
        access = self.access
        if not access.special(task):
            return self.has_room(task, row, soon)
        if row in access.entitled(task, soon, row) or row in access.borrowed(task, soon, row):
            return True
        return not access.confinement(task) and self.has_room(task, row, soon)

    def has_room(self, task: Task, row: int, soon: bool) -> bool:
        return not self.lacking(task.shape, row, soon) and self.passes(task, row)

    def filter(self, task: Task) -> Sequence[Refusal]:
        if not self.access.reserves(task):
            return self._filter(task)
        with self.access.without(self.access.predecessors(task)):
            return self._filter(task) + self.access.refusals(task)

    def _filter(self, task: Task) -> list[Refusal]:
        refusals: list[Refusal] = []
        for plugin in self._tiers.filters:
            refusals += plugin.filter(task)
        return refusals + self.domains.refusals(task)

    def entangled(self, task: Task) -> bool:
        """Whether a plugin counts the pods of other nodes against the task."""
        return any(plugin.entangles(task) for plugin in self._tiers.entanglers)

    def feasible(self, task: Task) -> Mask:
        feasible = self._ranking(task.shape).fits.copy()
        for refusal in self.filter(task):
            feasible &= ~refusal.nodes
        if self.access.special(task):
            feasible &= not self.access.confinement(task)
            feasible[[*self.access.entitled(task, False), *self.access.borrowed(task, False)]] = True
        return feasible

    def scores(self, task: Task) -> Scores:
        """Every node's total, or minus infinity where the task cannot go."""
        feasible, total = self.feasible(task), self._ranking(task.shape).scores
        if self.access.special(task):
            total = np.where(total > -np.inf, total, 0.0)
            total[list(self.access.entitled(task, False))] += _RESERVED_SCORE
        for scorer in self._tiers.scorers if feasible.any() else ():
            if (extra := scorer.score(task, feasible)) is not None:
                total = total + np.where(feasible, extra, 0)
        return np.where(feasible, total, -np.inf)

    def passes(self, task: Task, row: int) -> bool:
        return not any(refusal.nodes[row] for refusal in self.filter(task))

    def lacking(self, shape: Shape, row: int, soon: bool = True) -> Resources:
        """How much more the node would need to have free."""
        lacks = {}
        for name, amount in shape.request.items():
            if (lack := amount - self.nodes.room_on(row, name, soon)) > 0:
                lacks[name] = lack
        return lacks

    def could_host(self, task: Task) -> Mask:
        """The nodes that would take the task if other pods made way."""
        hosts = self.nodes.present.copy()
        for name, amount in task.shape.request.items():
            hosts &= self.nodes.allocatable[name] >= amount
        for refusal in self.filter(task):
            if refusal.stage in _REGARDLESS_OF_PODS:
                hosts &= ~refusal.nodes
        if self.access.confinement(task):
            hosts &= np.isin(np.arange(len(hosts)), self.access.rows(task))
        return hosts

    def why_no_node(self, task: Task) -> str | None:
        """kube-scheduler's sentence, counted from the same masks that placement uses."""
        if self.access.special(task) and self.feasible(task).any():
            return None
        nodes, refusals = self.nodes, list(self.filter(task))
        if confinement := self.access.confinement(task):
            refusals.append(pre_filter(confinement, nodes))
        for name, amount in task.shape.request.items():
            reason = "Too many pods" if name == "pods" else f"Insufficient {name}"
            refusals.append(Refusal(reason, nodes.idle(name) < amount, Stage.RESOURCES))
        held = ~self._ranking(task.shape).fits
        return no_node_sentence(
            nodes, [*refusals, Refusal("node(s) were held for another gang", held, Stage.HELD)]
        )

    def copies(self, shape: Shape) -> int:
        """At most this many pods of the shape fit, even once terminating pods are gone."""
        copies = self._copies[shape.plain]
        if copies.touches != self.nodes.touches:
            rows = self.nodes.few_touched_since(copies.touches, len(self.nodes) // 4)
            if rows is None or len(rows) > FEW_ROWS:
                copies.by_node = self.copies_by_node(shape, soon=True)
            else:
                for row in rows:
                    copies.by_node[row] = self._copies_on(shape, row)
            copies.touches = self.nodes.touches
        return int(copies.by_node.sum())

    def _copies_on(self, shape: Shape, row: int) -> int:
        """As `copies_by_node`, but NumPy is slow on one row."""
        most = _MOST_COPIES
        for name, amount in shape.request.items():
            if (most := min(most, self.nodes.room_on(row, name, soon=True) // amount)) <= 0:
                return 0
        return most

    def copies_by_node(self, shape: Shape, soon: bool) -> Amounts:
        return copies_in(shape, lambda name: self.nodes.room(name, soon))

    def _ranking(self, shape: Shape) -> Ranking:
        ranking = self._rankings[shape.plain]
        ranking.catch_up()
        return ranking

    def _slack(self, shape: Shape) -> Scores:
        slack = np.zeros(len(self.nodes))
        for name, amount in shape.request.items():
            if name != "pods":
                slack += self.nodes.room(name, soon=False) / amount
        return slack


def copies_in(shape: Shape, room: Callable[[str], Amounts]) -> Amounts:
    """How many pods of the shape fit on each node, given each resource's room."""
    each = (room(name) // amount for name, amount in shape.request.items())
    copies: Amounts = np.maximum(reduce(np.minimum, each, np.array(_MOST_COPIES)), 0)
    return copies


@dataclass(frozen=True, slots=True)
class RoomFor:
    """The condition that this many pods of a shape could fit."""

    placer: Placer
    shape: Shape
    count: int

    def met(self) -> bool:
        return self.placer.copies(self.shape) >= self.count
