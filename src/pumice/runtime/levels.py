"""How full nodes are against thresholds, and moving pods from the full ones to the empty ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Protocol

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.quantity import Resources, add

Percentages = Mapping[str, float]


@dataclass(slots=True)
class Level:
    node: Node
    allocatable: Resources
    used: Resources
    leaving: Resources = field(default_factory=dict)
    """Of pods that are being migrated. It is not in `used`, and will land on some other node."""

    def percent(self, name: str) -> float:
        whole = self.allocatable.get(name)
        return 100 * self.used.get(name, 0) / whole if whole else 0

    def above(self, thresholds: Percentages) -> list[str]:
        return [name for name, limit in thresholds.items() if self.percent(name) > limit]

    def cold(self, thresholds: Percentages) -> bool:
        return not self.node.spec.unschedulable and not self.above(thresholds)

    def weighted(self, names: Iterable[str], weights: Mapping[str, float]) -> float:
        return sum(self.percent(name) * weights.get(name, 1) for name in names)


def check_band(low_name: str, low: Percentages, high_name: str, high: Percentages, deviation: bool) -> None:
    for name, limit in low.items():
        if name not in high:
            raise ValueError(f"{name} is in {low_name} but not in {high_name}")
        if limit > high[name] and not deviation:
            raise ValueError(f"{name} is higher in {low_name} than in {high_name}")


def band(
    levels: Sequence[Level], low: Percentages, high: Percentages, deviation: bool
) -> tuple[Percentages, Percentages]:
    """The thresholds in force, for the resources that `low` names."""
    if not deviation:
        return low, {name: high[name] for name in low}
    mean = {name: _mean(levels, name) for name in low}
    return (
        {name: max(mean[name] - low[name], 0) for name in low},
        {name: min(mean[name] + high[name], 100) for name in low},
    )


def _mean(levels: Sequence[Level], name: str) -> float:
    """Nodes without GPUs say nothing about how busy GPUs are."""
    having = (one for one in levels if one.allocatable.get(name))
    return fmean(
        [100 * (one.used.get(name, 0) + one.leaving.get(name, 0)) / one.allocatable[name] for one in having]
        or [0]
    )


class Destinations(Protocol):
    def move(self, pod: Pod, evict: Callable[[], bool]) -> int | None:
        """Evict the pod if a node is open to it, and give the row of that node."""


@dataclass(frozen=True, slots=True)
class Relief:
    """Moves pods off hot nodes until those cool, or the cold ones would reach the high thresholds."""

    high: Percentages
    candidates: Callable[[Node], Iterable[Pod]]
    usage: Callable[[Pod], Resources]
    evict: Callable[[Pod, str], bool]
    targets: Destinations | None
    noun: str

    def run(self, levels: Sequence[Level], hot: Iterable[Level], cold: Sequence[Level]) -> None:
        headroom = {
            name: sum(one.allocatable.get(name, 0) * (limit - one.percent(name)) / 100 for one in cold)
            - sum(one.leaving.get(name, 0) for one in levels)
            for name, limit in self.high.items()
        }
        for level in hot:
            for pod in self.candidates(level.node):
                if not (over := level.above(self.high)):
                    break
                usage = self.usage(pod)
                helps = [name for name in over if usage.get(name)]
                if not helps or any(usage.get(name, 0) > max(left, 0) for name, left in headroom.items()):
                    continue
                if self._move(pod, self._reason(level, helps[0])):
                    add(level.used, usage, -1)
                    headroom = {name: left - usage.get(name, 0) for name, left in headroom.items()}

    def _move(self, pod: Pod, reason: str) -> bool:
        evict = partial(self.evict, pod, reason)
        return self.targets.move(pod, evict) is not None if self.targets else evict()

    def _reason(self, level: Level, name: str) -> str:
        return (
            f"{name} {self.noun} on node {level.node.name} is {level.percent(name):.0f}%, "
            f"above the threshold of {self.high[name]:.0f}%"
        )
