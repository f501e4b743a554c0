"""Keeps pods off nodes that are busy by measurement, whatever their pods request."""

import math
from collections.abc import Sequence
from contextlib import suppress
from operator import add, sub
from typing import Annotated
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Meta, field

from pumice.api.kubernetes.requests import pod_limits
from pumice.api.quantity import Resources, parse_quantity
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.shapes import LARGEST_REQUEST, Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STAYING, Status, Task

Percent = Annotated[float, Meta(ge=0, le=100)]
Ratio = Annotated[float, Meta(ge=0, le=1)]

_RESOURCES = ("cpu", "memory")
_REASONS = ("node(s) had a CPU load over the threshold", "node(s) had a memory load over the threshold")
_Estimate = tuple[int, ...]
"""CPU, CPU on a risky node, and the same two for memory. Whole numbers, so that sums do not drift."""
_NOTHING: _Estimate = (0, 0, 0, 0)


class Thresholds(Arguments, frozen=True):
    cpu: Percent = 80
    """A node that uses more of its CPU, in percent, gets no pods."""
    mem: Percent = 80
    """A node that uses more of its memory, in percent, gets no pods."""


class Estimator(Arguments, frozen=True):
    request_ratio: Ratio = 0.7
    """The part of its request that a new pod is expected to use."""
    burst_ratio: Ratio = 0
    """The part of the gap between its request and its limit that it is expected to use."""
    risk_threshold: Ratio = 0.6
    """From this load on, a node's estimates are multiplied by `risk_factor`."""
    risk_factor: Annotated[float, Meta(ge=1, le=1000)] = 1.2
    """It raises no estimate above the pod's limit, or without one its request."""
    be_cpu: int | str = "250m"
    """The CPU expected of a pod without requests. A bare number is in millicores."""
    be_mem: int | str = "200Mi"
    """The memory expected of a pod without requests. A bare number is in MiB."""

    def __post_init__(self) -> None:
        if not all(0 <= amount <= LARGEST_REQUEST for amount in self.best_effort.values()):
            raise ValueError("be_cpu or be_mem is out of range")

    @property
    def best_effort(self) -> Resources:
        cpu, memory = self.be_cpu, self.be_mem
        return {
            "cpu": cpu if isinstance(cpu, int) else parse_quantity(cpu, 1000),
            "memory": memory * 2**20 if isinstance(memory, int) else parse_quantity(memory),
        }

    def estimate(self, shape: Shape) -> _Estimate:
        limits: Resources = {}
        with suppress(ValueError):
            limits = pod_limits(shape.spec)
        amounts = []
        for name in _RESOURCES:
            if shape.best_effort:
                plain, limit = float(self.best_effort[name]), math.inf
            else:
                request = shape.request.get(name, 0)
                limit = max(limits.get(name, 0), request)
                plain = request * self.request_ratio + (limit - request) * self.burst_ratio
            amounts += [round(plain), round(min(plain * self.risk_factor, limit))]
        return tuple(amounts)


class UsageArguments(Arguments, frozen=True):
    weight: Weight = field(default=5, name="usage.weight")
    """An idle node scores 100 times this."""
    cpu_weight: Weight = field(default=1, name="cpu.weight")
    """How much CPU counts in a node's load."""
    memory_weight: Weight = field(default=1, name="memory.weight")
    """How much memory counts in a node's load."""
    thresholds: Thresholds = Thresholds()
    """The measured load, in percent, above which a node gets no pods."""
    estimator: Estimator = Estimator()
    """What pods that are too new to show in a reading add to the load that is scored."""


class Usage(Plugin):
    """Refuses nodes whose measured CPU or memory use is over a threshold, and prefers the least used."""

    arguments_type = UsageArguments
    tracks_binding = False

    def __init__(self, arguments: UsageArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._arguments = arguments
        weights = arguments.cpu_weight, arguments.memory_weight
        self._weights = [weight / (sum(weights) or 1) for weight in weights]
        self._estimates: WeakKeyDictionary[Shape, _Estimate] = WeakKeyDictionary()
        self._new: dict[Task, _Estimate] = {}
        """The tasks that no reading shows yet."""
        self._expected: dict[int, _Estimate] = {}
        """Their sum, by row."""
        self._epochs = (-1, -1)
        self._refusals: list[Refusal] = []
        self._scores: Scores = np.zeros(0)
        self._measured = np.zeros((2, 0))
        self._stale: set[int] = set()
        self._hot = self._hot_nodes()
        state.loads.wanted = True
        state.loads.watchers.append(self._hear_readings)

    def filter(self, task: Task) -> Sequence[Refusal]:
        self._catch_up()
        return self._refusals

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not self.state.loads.by_node or not any(self._weights):
            return None
        self._catch_up()
        for row in self._stale:
            self._scores[row] = 100 * self._arguments.weight * (1 - self._load(row))
        self._stale.clear()
        return self._scores

    def track(self, task: Task, sign: int) -> None:
        if sign < 0:
            estimate = self._new.pop(task, None)
        elif estimate := self._estimate(task.shape) if self._is_new(task) else None:
            self._new[task] = estimate
        if estimate:
            total = tuple(map(add if sign > 0 else sub, self._expected.pop(task.node, _NOTHING), estimate))
            if total != _NOTHING:
                self._expected[task.node] = total
            self._stale.add(task.node)

    def _estimate(self, shape: Shape) -> _Estimate:
        if (estimate := self._estimates.get(shape)) is None:
            estimate = self._estimates[shape] = self._arguments.estimator.estimate(shape)
        return estimate

    def _is_new(self, task: Task) -> bool:
        if task.gang and task.gang.reserves:
            return False  # Reserved room uses nothing.
        if task.status is not Status.RUNNING:
            return task.status in STAYING
        loads, started = self.state.loads, task.pod.status.start_time
        load = loads.by_node.get(self.state.nodes.names[task.node])
        return (
            not load
            or (started.timestamp() if started else task.pod.created) + loads.interval > load.measured
        )

    def _hear_readings(self) -> None:
        for task in [task for task in self._new if not self._is_new(task)]:
            self.track(task, -1)
        before, self._hot = self._hot, self._hot_nodes()
        if before - self._hot:
            self.state.woken |= {
                gang: None for gang in self.state.gangs.values() if gang.count(Status.PENDING)
            }

    def _hot_nodes(self) -> set[str]:
        most, loads = self._arguments.thresholds, self.state.loads.by_node
        return {name for name, load in loads.items() if load.cpu > most.cpu or load.memory > most.mem}

    def _catch_up(self) -> None:
        loads, nodes, most = self.state.loads, self.state.nodes, self._arguments.thresholds
        if self._epochs != (epochs := (loads.epoch, nodes.epoch)):
            self._epochs = epochs
            over = loads.percent() > [[most.cpu], [most.mem]]
            self._refusals = [
                Refusal(why, mask) for why, mask in zip(_REASONS, over, strict=True) if mask.any()
            ]
            # A node without a reading counts as full, and so scores nothing.
            self._measured = np.nan_to_num(loads.percent() / 100, nan=1)
            self._scores = 100 * self._arguments.weight * (1 - np.dot(self._weights, self._measured))
            self._stale = set(self._expected)

    def _load(self, row: int) -> float:
        """With the estimates of its new pods. In plain numbers, since NumPy is slow on one row."""
        sizes, measured, (of_cpu, of_memory) = self.state.loads.size(row), self._measured, self._weights
        cpu, cores = measured.item(0, row), sizes[0] or 1
        memory, size = measured.item(1, row), sizes[1] or 1
        new_cpu, risky_cpu, new_memory, risky_memory = self._expected.get(row, _NOTHING)
        plain = of_cpu * min(cpu + new_cpu / cores, 1) + of_memory * min(memory + new_memory / size, 1)
        if plain < self._arguments.estimator.risk_threshold:
            return plain
        return of_cpu * min(cpu + risky_cpu / cores, 1) + of_memory * min(memory + risky_memory / size, 1)
