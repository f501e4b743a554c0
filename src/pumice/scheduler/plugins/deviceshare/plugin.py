"""Finds the nodes whose cards have room for a pod. `state.cards` keeps the books and picks the cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import field

from pumice.api.quantity import Resources
from pumice.api.volcano.cards import VGPU_MEMORY, Ask, Sharing
from pumice.scheduler.plugins.deviceshare.percentages import Percentages, by_percentage
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.reasons import Blocker, Refusal, Stage
from pumice.scheduler.state.cards import MEMORY, SLOTS, Pick, fit
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.nodes import Mask, Rows, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task


class DeviceShareArguments(Arguments, frozen=True):
    vgpu: bool = field(default=False, name="deviceshare.VGPUEnable")
    """Share cards as vGPUs, with HAMi's device plugin."""
    by_memory: bool = field(default=False, name="deviceshare.GPUSharingEnable")
    """Share cards by `volcano.sh/gpu-memory`."""
    by_number: bool = field(default=False, name="deviceshare.GPUNumberEnable")
    """Give out cards by `volcano.sh/gpu-number`."""
    node_lock: bool = field(default=False, name="deviceshare.NodeLockEnable")
    """Bind one such pod at a time to each node."""
    policy: Literal["", "binpack", "spread"] = field(default="", name="deviceshare.SchedulePolicy")
    """Take the fullest card, or the one with the fewest containers. Without one, the first that fits."""
    weight: Weight = field(default=0, name="deviceshare.ScheduleWeight")
    """Lets the policy choose the node too. Each card scores up to 100 times this."""
    ascend: bool = field(default=False, name="deviceshare.AscendMindClusterVNPUEnable")
    """Refused if true."""
    ascend_hami: bool = field(default=False, name="deviceshare.AscendHAMiVNPUEnable")
    """Refused if true."""
    exclusive_rules: object = field(default=None, name="deviceshare.GPUExclusiveRules")
    """Refused unless empty."""
    geometries: str = field(default="", name="deviceshare.KnownGeometriesCMName")
    """No effect: geometries are for MIG."""
    geometries_namespace: str = field(default="", name="deviceshare.KnownGeometriesCMNamespace")
    """No effect, likewise."""

    def __post_init__(self) -> None:
        if self.ascend or self.ascend_hami:
            raise ValueError("Ascend vNPUs are not supported by Pumice")
        if self.exclusive_rules:
            raise ValueError("deviceshare.GPUExclusiveRules is not supported by Pumice")
        if len(self.turned_on) > 1:
            raise ValueError(f"{' and '.join(self.turned_on)} exclude each other; keep one of them")

    @property
    def turned_on(self) -> list[Sharing]:
        switches = {Sharing.VGPU: self.vgpu, Sharing.MEMORY: self.by_memory, Sharing.NUMBER: self.by_number}
        return [sharing for sharing, on in switches.items() if on]


@dataclass(slots=True)
class _Answer:
    full: Mask
    scores: Scores
    touches: int


class DeviceShare(Plugin):
    """Let pods share GPU cards, in one of three ways."""

    arguments_type = DeviceShareArguments

    def __init__(self, arguments: DeviceShareArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._sharing = next(iter(arguments.turned_on), None)
        self._weight = arguments.weight if arguments.policy else 0
        state.cards.policy, state.cards.node_lock = arguments.policy, arguments.node_lock
        self._percentages = Percentages(state)
        self._unsuitable = PerShape(state.nodes, self._refuse_unsuitable)
        self._answers = PerShape[dict[bool, _Answer]](state.nodes, lambda shape: {})

    def sharing(self) -> Sharing | None:
        return self._sharing

    def filter(self, task: Task) -> Sequence[Refusal]:
        if not (ask := task.shape.ask):
            return ()
        full = self._answer(task, ask).full
        return [
            *self._unsuitable[task.shape.plain],
            Refusal("node(s) had too few GPU cards with room for the pod's share", full, Stage.CARD_ROOM),
            *self._refuse_over_quota(task, ask),
        ]

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        return self._answer(task, task.shape.ask).scores if task.shape.ask and self._weight else None

    def track(self, task: Task, sign: int) -> None:
        if task.shape.ask:
            self._percentages.track(task, task.shape.ask, sign)

    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        return self._percentages.limit(queue, request)

    def _refuse_over_quota(self, task: Task, ask: Ask) -> list[Refusal]:
        if not (task.gang and by_percentage(ask)) or ask.sharing is not Sharing.VGPU:
            return []
        if (left := self._percentages.left(task.gang.queue)) is None:
            return []
        picks = self.state.cards.picks(task, ask, slice(None), self.state.neighbours.soon)
        memory = np.add.reduce([(pick.memory * pick.cards).sum(axis=1) for pick in picks])
        reason = (
            f"node(s) had cards of which the pod's percentage is more {VGPU_MEMORY} than its queue has left"
        )
        return [Refusal(reason, memory > left)]

    def _refuse_unsuitable(self, shape: Shape) -> list[Refusal]:
        assert shape.ask
        cards = self.state.cards
        unsuitable = ~cards.large_enough(shape.ask)
        mig = np.zeros_like(unsuitable)
        mig[[row for row, on in cards.on.items() if on and on[0].mode == "mig"]] = True
        return [
            Refusal("node(s) had MIG cards, which Pumice does not support", unsuitable & mig, Stage.CARDS),
            Refusal(
                "node(s) had too few healthy GPU cards of the requested kind and size",
                unsuitable & ~mig,
                Stage.CARDS,
            ),
        ]

    def _answer(self, task: Task, ask: Ask) -> _Answer:
        nodes, soon = self.state.nodes, self.state.neighbours.soon
        # A pod that keeps apart from its gang is asked about with and without one, as a hold's stand-in.
        answers = {} if ask.filters.apart_in else self._answers[task.shape.plain]
        answer = answers.get(soon)
        if answer and answer.touches == nodes.touches:
            return answer
        rows = nodes.touched_since(answer.touches) if answer else slice(None)
        # Masks that were given out are never changed.
        full = answer.full.copy() if answer else np.zeros(len(nodes), np.bool_)
        scores = answer.scores if answer else np.zeros(len(nodes))
        picks = self.state.cards.picks(task, ask, rows, soon)
        full[rows] = ~fit(picks)
        if self._weight:
            scores[rows] = self._weight * sum(self._score(pick, rows) for pick in picks)
        answers[soon] = _Answer(full, scores, nodes.touches)
        return answers[soon]

    def _score(self, pick: Pick, rows: Rows) -> Scores:
        """Up to 100 for each card: by how full it would be, or for being idle."""
        cards = self.state.cards
        if cards.policy == "binpack":
            each = (pick.used[MEMORY] + pick.memory) / np.maximum(cards.memory[rows], 1)
        else:
            each = pick.used[SLOTS] == 0
        scores: Scores = 100.0 * (each * pick.cards).sum(axis=1)
        return scores
