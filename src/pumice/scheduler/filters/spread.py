"""PodTopologySpread: no domain may get more than `maxSkew` pods ahead of the emptiest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pumice.api.kubernetes.pod import PodSpec
from pumice.scheduler.filters import node_rules
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.neighbours import Neighbours
from pumice.scheduler.state.nodes import Amounts, Groups, Mask, Nodes
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.state.terms import Spread

_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"


@dataclass(frozen=True, slots=True)
class Layout:
    """The domains of one constraint."""

    spread: Spread
    domains: Groups[str]
    counted: Groups[str]
    """The same, less the nodes that the inclusion policies leave out."""
    eligible: NDArray[np.intp]
    """The codes of the domains that have such a node."""
    unlabelled: Mask | None

    def counts(self, neighbours: Neighbours) -> Amounts:
        if not self.spread.counts_pods:
            return np.zeros(len(self.domains.code_of), np.int64)
        return neighbours[self.spread.selector].pods.staying.by(self.counted)


def layouts(spreads: Sequence[Spread], spec: PodSpec, nodes: Nodes) -> list[Layout]:
    every = [nodes.label(spread.constraint.topology_key) for spread in spreads]
    labelled = np.logical_and.reduce([domains.codes > 0 for domains in every])
    made = []
    for spread, domains in zip(spreads, every, strict=True):
        rules = [node_rules.node_affinity] * (spread.constraint.node_affinity_policy != "Ignore")
        rules += [node_rules.taints] * (spread.constraint.node_taints_policy == "Honor")
        included = labelled
        for rule in rules:
            for refusal in rule(spec, nodes):
                included = included & ~refusal.nodes
        codes = domains.codes * included
        # Shapes that leave out no node share their sums.
        counted = domains if np.array_equal(codes, domains.codes) else Groups(domains.code_of, codes)
        eligible = np.flatnonzero(np.bincount(codes)[1:]) + 1
        unlabelled = nodes.present & (domains.codes == 0)
        made.append(Layout(spread, domains, counted, eligible, unlabelled if unlabelled.any() else None))
    return made


class TopologySpread:
    def __init__(self, state: State) -> None:
        self._state = state
        self._layouts = PerShape(state.nodes, self._lay_out)

    def filter(self, task: Task) -> Iterator[Refusal]:
        """A node is counted under the first constraint that refuses it."""
        if not (terms := task.shape.terms) or not terms.spread:
            return
        refused: Mask | None = None
        for layout in self._layouts[task.shape]:
            for reason, mask in ((_UNLABELLED, layout.unlabelled), (_SKEWED, self._skewed(task, layout))):
                if mask is not None:
                    fresh = mask if refused is None else mask & ~refused
                    refused = mask if refused is None else mask | refused
                    yield Refusal(reason, fresh, Stage.SPREAD, arrivals_help=reason is _SKEWED)

    def _skewed(self, task: Task, layout: Layout) -> Mask | None:
        neighbours, (selector, constraint) = self._state.neighbours, layout.spread
        counts = layout.counts(neighbours)
        enough = len(layout.eligible) >= (constraint.min_domains or 1)
        least = counts.take(layout.eligible).min() if enough else 0
        over = counts > least + constraint.max_skew - neighbours.matches(selector, task.pod)
        return over.take(layout.domains.codes) if over.any() else None

    def _lay_out(self, shape: Shape) -> list[Layout]:
        assert shape.terms
        return layouts(shape.terms.spread, shape.spec, self._state.nodes)
