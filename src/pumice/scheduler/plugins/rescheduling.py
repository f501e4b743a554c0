from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, field

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.quantity import Resources, add
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import Scope
from pumice.runtime.levels import Level, Relief
from pumice.scheduler.eviction.round import Round
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.plugins.priority import task_priority
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.eligibility import queue_obstacle

Percent = Annotated[float, Meta(ge=0, le=100)]
_MEASURED = ("cpu", "memory")
LOW_NODE_UTILIZATION = "lowNodeUtilization"
_STEERED_FOR = 600.0
_COLD_SCORE = 100_000.0
_LEFT_ALONE_FOR = 86_400.0


class Thresholds(Arguments, frozen=True):
    cpu: Percent = 100
    """Measured use, in percent of the node."""
    memory: Percent = 100
    """Measured use, in percent of the node."""
    pods: Percent = 100
    """Has no effect, as in Volcano."""
    pod: Percent = 100
    """Has no effect, as in Volcano."""

    @property
    def measured(self) -> dict[str, float]:
        return {"cpu": self.cpu, "memory": self.memory}


class Params(Arguments, frozen=True):
    low: Thresholds = field(default=Thresholds(), name="thresholds")
    """A node that is within all of these may receive pods."""
    high: Thresholds = field(default=Thresholds(), name="targetThresholds")
    """A node that is above any of these loses pods."""


class Strategy(Arguments, frozen=True):
    name: Literal["lowNodeUtilization", "offlineOnly", "lowPriorityFirst"]
    """Only `lowNodeUtilization` has an effect, as in Volcano."""
    params: Params | None = None
    """Its thresholds."""


class ReschedulingArguments(Arguments, frozen=True):
    interval: str = "5m"
    """How often `shuffle` looks for pods to move."""
    metrics_period: str = field(default="5m", name="metricsPeriod")
    """Has no effect: the readings are those that `usage` takes."""
    strategies: tuple[Strategy, ...] = ()
    """A list of `name` and `params`. `lowNodeUtilization` takes `thresholds` and `targetThresholds`."""
    queues: tuple[str, ...] = field(default=(), name="queueSelector")
    """Only pods in these queues are moved. Empty for all."""
    labels: dict[str, str] = field(default_factory=dict, name="labelSelector")
    """Only pods with all of these labels are moved."""

    def __post_init__(self) -> None:
        if parse_duration(self.interval.strip()) < 1:
            raise ValueError("interval must be at least 1s")

    @property
    def band(self) -> Params | None:
        """None if no node can ever be above it."""
        given = [each.params for each in self.strategies if each.name == LOW_NODE_UTILIZATION]
        params = given[-1] if given else None
        return params if params and min(params.high.measured.values()) < 100 else None


class _Moves(NamedTuple):
    """Of one controller's pods."""

    first: float
    last: float
    scores: Scores
    """Steers the replacements to the nodes that were cold. The moves of a round share it."""


class Rescheduling(Plugin):
    """Have `shuffle` move pods from nodes with a high measured load to nodes with a low one."""

    arguments_type = ReschedulingArguments

    def __init__(self, arguments: ReschedulingArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._arguments, self._band = arguments, arguments.band
        self._interval = parse_duration(arguments.interval.strip())
        self._next_round = 0.0
        self._relieved: dict[str, float] = {}
        """When each node last lost a pod. An earlier reading would cost it another for the same load."""
        self._moves: dict[str, _Moves] = {}
        state.loads.wanted |= self._band is not None

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        """A packing score would send a moved pod straight back."""
        moves = self._moves_of(task) if self._moves else None
        if not moves or self.state.errands.now > moves.last + _STEERED_FOR:
            return None
        if (added := len(feasible) - len(moves.scores)) > 0:
            return np.pad(moves.scores, (0, added))
        return moves.scores

    def next_round(self) -> float | None:
        return self._next_round if self._band and self.state.loads.by_node else None

    def name_victims(self, round: Round) -> None:
        assert self._band
        self._next_round = round.now + self._interval
        state, low, high = self.state, self._band.low.measured, self._band.high.measured
        loads = state.loads.by_node
        self._relieved = {name: time for name, time in self._relieved.items() if name in loads}
        self._moves = {uid: m for uid, m in self._moves.items() if round.now < m.last + _LEFT_ALONE_FOR}
        levels = [self._level(row, node) for row, node in state.nodes if node.name in loads]
        cold = [level for level in levels if level.cold(low) and not level.above(high)]
        hot = [
            level
            for level in levels
            if level.above(high)
            if loads[level.node.name].measured - state.loads.window > self._relieved.get(level.node.name, 0)
        ]
        if not (cold and hot):
            return
        is_cold = np.zeros(len(state.nodes), np.bool_)
        is_cold[[state.nodes.row_of[level.node.name] for level in cold]] = True
        scores = np.where(is_cold, _COLD_SCORE, 0.0)

        def candidates(node: Node) -> list[Pod]:
            tasks = filter(self._selects, round.candidates(state.nodes.row_of[node.name]))
            return [task.pod for task in sorted(tasks, key=_cost) if round.fallout.scope(task) is Scope.POD]

        def request(pod: Pod) -> Resources:
            return state.tasks[pod.uid].shape.request

        def evict(pod: Pod, reason: str) -> bool:
            if taken := not round.take(state.tasks[pod.uid], reason):
                assert pod.controller
                self._relieved[pod.spec.node_name] = round.now
                earlier = self._moves.get(pod.controller.uid)
                self._moves[pod.controller.uid] = _Moves(
                    earlier.first if earlier else round.now, round.now, scores
                )
            return taken

        hot.sort(key=lambda level: -level.weighted(high, {}))
        targets = _Targets(round.placement, is_cold)
        Relief(high, candidates, request, evict, targets, "usage").run(levels, hot, cold)

    def _level(self, row: int, node: Node) -> Level:
        nodes, load = self.state.nodes, self.state.loads.by_node[node.name]
        whole = dict(zip(_MEASURED, self.state.loads.size(row), strict=True))
        used = {name: int(whole[name] * getattr(load, name) / 100) for name in _MEASURED}
        leaving = total_request(task for task in nodes.tasks[row] if task.status is Status.RELEASING)
        return Level(node, whole, {name: used[name] - leaving.get(name, 0) for name in used}, leaving)

    def _moves_of(self, task: Task) -> _Moves | None:
        return self._moves.get(task.pod.controller.uid) if task.pod.controller else None

    def _selects(self, task: Task) -> bool:
        """Nothing would bring back a pod without a controller."""
        if (moves := self._moves_of(task)) and task.pod.created >= int(moves.first):
            return False  # One that heats whichever node it is on would be chased for ever.
        queues, labels = self._arguments.queues, self._arguments.labels
        in_queue = not queues or (task.gang is not None and task.gang.queue.name in queues)
        return in_queue and task.pod.controller is not None and labels.items() <= task.pod.labels.items()


def _cost(task: Task) -> tuple[float, ...]:
    return task.gang.priority if task.gang else 0, task_priority(task), -task.pod.created


class _Targets:
    """The cold nodes, as the scheduler's own filters and quotas see them. No room is counted twice."""

    def __init__(self, placement: Placement, cold: Mask) -> None:
        self._placement = placement
        self._cold = cold
        self._promised: dict[int, Resources] = defaultdict(dict)

    def move(self, pod: Pod, evict: Callable[[], bool]) -> int | None:
        task = self._placement.state.tasks[pod.uid]
        if (row := self._find(task)) is None or not evict():
            return None
        add(self._promised[row], task.shape.request)
        return row

    def _find(self, task: Task) -> int | None:
        placement, gang = self._placement, task.gang
        assert gang
        if queue_obstacle(gang, placement.state):
            return None
        with placement.plan.attempt():
            placement.plan.move(task, Status.PENDING)
            if placement.tiers.limit_gang(gang, placement.charge([task])):
                return None
            rows: list[int] = np.flatnonzero(placement.placer.feasible(task) & self._cold).tolist()
        room = {name: placement.state.nodes.room(name, soon=False) for name in task.shape.request}

        def fits(row: int) -> bool:
            promised = self._promised.get(row, {})
            return all(room[r][row] - promised.get(r, 0) >= n for r, n in task.shape.request.items())

        return next(filter(fits, rows), None)
