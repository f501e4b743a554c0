import numpy as np
from msgspec import field

from pumice.api import keys
from pumice.scheduler.plugins.fragmentation.gaps import Gaps
from pumice.scheduler.plugins.fragmentation.mix import Demand, Gpus, Mix
from pumice.scheduler.plugins.fragmentation.yardstick import Yardstick
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Task

_SHORTEST_HALF_LIFE = 64
_DEMANDS_KEPT = 256


class FragmentationArguments(Arguments, frozen=True):
    weight: Weight = field(default=100, name="fragmentation.weight")
    """The weight of its node score."""


class Fragmentation(Plugin):
    """Prefer the node and card that leave the least GPU unusable for the mix of pods seen so far."""

    arguments_type = FragmentationArguments

    def __init__(self, arguments: FragmentationArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weight = arguments.weight
        self._mix = Mix()
        self._seen: set[str] = set()
        self._gaps = Gaps(state)
        self._yardstick = Yardstick({}, 1)
        self._scores: dict[Demand, Scores] = {}
        """By the number of the gap; NaN until it is needed."""
        self._epoch = -1
        self._has_gpus: Mask = np.zeros(0, np.bool_)
        self._gpu_nodes = 0

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not self._weight or not self._survey():
            return None
        demand = self._demand(task)
        # A pod that can stay off the GPU nodes is no part of their mix.
        if demand.gpus.wanted or not (feasible & ~self._has_gpus).any():
            self._learn(task, demand)
        gaps = self._gaps
        if gaps.update():
            self._scores.clear()
        if (by_gap := self._scores.get(demand)) is None:
            if len(self._scores) >= _DEMANDS_KEPT:
                del self._scores[next(iter(self._scores))]
            by_gap = self._scores[demand] = np.full(len(gaps.table), np.nan)
        scores = by_gap.take(gaps.numbers)
        if (missing := np.isnan(scores) & feasible).any():
            numbers = np.unique(gaps.numbers[missing])
            gains = self._yardstick.gains(gaps.table[numbers], demand)
            # Rounded, so that the size of a batch cannot decide between equal nodes.
            by_gap[numbers] = 100 * self._weight * gains.round(9)
            scores = by_gap.take(gaps.numbers)
        return scores

    def rank_cards(self, task: Task, row: int) -> Scores:
        gap = self._gaps.read(slice(row, row + 1))
        gains: Scores = self._weight * self._yardstick.card_gains(gap, self._demand(task)).round(9)
        return gains

    def _survey(self) -> int:
        """How many nodes have GPUs."""
        nodes = self.state.nodes
        if self._epoch != nodes.epoch:
            self._epoch = nodes.epoch
            self._has_gpus = (nodes.allocatable[keys.GPU] > 0) | self.state.cards.memory.any(axis=1)
            self._gpu_nodes = int(self._has_gpus.sum())
        return self._gpu_nodes

    def _learn(self, task: Task, demand: Demand) -> None:
        if task.pod.uid in self._seen:
            return
        if not self._seen:
            self._recall()
        elif len(self._seen) > 2 * len(self.state.tasks) + _SHORTEST_HALF_LIFE:
            self._seen &= self.state.tasks.keys()
        self._seen.add(task.pod.uid)
        self._mix.add(demand)
        # About a pod for each node: enough to tell a mix, and soon enough to matter to the room that is left.
        if self._mix.revise(half_life=max(self._gpu_nodes, _SHORTEST_HALF_LIFE)):
            sizes = self.state.cards.memory
            self._yardstick = Yardstick(self._mix.shares, sizes[sizes > 0].mean() if sizes.any() else 1)
            self._scores.clear()

    def _recall(self) -> None:
        """After a restart or a reload, the pods on the GPU nodes stand in for those that were seen."""
        for row in np.flatnonzero(self._has_gpus):
            for task in self.state.nodes.tasks[row]:
                if task.gang and task.status in STARTED:
                    self._mix.add(self._demand(task))

    def _demand(self, task: Task) -> Demand:
        request = task.shape.request
        gpus = Gpus(request.get(keys.GPU, 0))
        if ask := self.state.cards.ask(task.shape):
            # Of several containers with cards, the largest speaks for the pod.
            want = max(ask.wants, key=lambda want: (want.number, want.percentage, want.memory))
            gpus = Gpus(gpus.whole, want.number, want.memory, want.percentage, want.cores)
        return Demand(request.get("cpu", 0), request.get("memory", 0), gpus)
