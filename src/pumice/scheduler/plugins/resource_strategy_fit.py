from collections.abc import Collection, Sequence
from typing import get_args

import numpy as np
from msgspec import field

from pumice.api import keys
from pumice.api.volcano.resource_strategy import Strategy, strategy_weights
from pumice.scheduler.plugins.resource_weights import listed
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.state.nodes import Rows, Scores
from pumice.scheduler.state.per_shape import PerShape
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task

_UNITS = {"cpu": 1000, "memory": 10**9}
"""A proportion is in cores and in GB."""


class ResourceStrategy(Arguments, frozen=True):
    type: Strategy = "LeastAllocated"
    """`MostAllocated` prefers fuller nodes, and `LeastAllocated` emptier ones."""
    weight: Weight = 1
    """Its weight among the resources that a pod requests. 0 counts as 1."""


class Sra(Arguments, frozen=True, rename="camel"):
    enable: bool = False
    """Prefer nodes that lack scarce resources."""
    resources: str = ""
    """The scarce resources, separated by commas."""
    weight: Weight = 0
    """The weight of this score, which runs from 0 to 100."""
    resource_weight: dict[str, Weight] = field(default={})
    """The weight of each within it, 1 unless given."""

    def __post_init__(self) -> None:
        if self.enable:
            _check_listed("resourceWeight", self.resource_weight, listed(self.resources))


class Proportional(Arguments, frozen=True, rename="camel"):
    enable: bool = False
    """Keep CPU and memory free for idle devices."""
    resources: str = ""
    """The devices' resources, separated by commas."""
    resource_proportion: dict[str, Weight] = field(default={})
    """`<resource>.cpu` in cores and `<resource>.memory` in GB, for each idle device. 1 unless given."""

    def __post_init__(self) -> None:
        if self.enable:
            known = [f"{device}.{name}" for device in listed(self.resources) for name in _UNITS]
            _check_listed("resourceProportion", self.resource_proportion, known)


class ResourceStrategyFitArguments(Arguments, frozen=True):
    weight: Weight = field(default=10, name="resourceStrategyFitWeight")
    """The weight of the score by `resources`, which runs from 0 to 100."""
    resources: dict[str, ResourceStrategy] = field(default={})
    """A `type` and `weight` by resource name or `prefix*`. If empty, cpu and memory are `LeastAllocated`."""
    sra: Sra = Sra()
    """Prefer nodes that lack scarce resources: `enable`, `resources`, `weight`, `resourceWeight`."""
    proportional: Proportional = Proportional()
    """Keep CPU and memory free for idle devices: `enable`, `resources`, `resourceProportion`."""

    def __post_init__(self) -> None:
        for name in self.resources:
            if name == "*" or "*" in name[:-1]:
                raise ValueError(f'"{name}" in resources must be a name, or a prefix and one * at its end')


class ResourceStrategyFit(Plugin):
    """Pack some resources and spread others, and keep pods that need no device out of the devices' way."""

    arguments_type = ResourceStrategyFitArguments
    pod_keys = (keys.STRATEGY_TYPE, keys.STRATEGY_WEIGHT)

    def __init__(self, arguments: ResourceStrategyFitArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weight = arguments.weight
        self._strategies = arguments.resources or dict.fromkeys(("cpu", "memory"), ResourceStrategy())
        self._terms = PerShape(state.nodes, self._terms_of)
        sra, proportional = arguments.sra, arguments.proportional
        scarce = {name: sra.resource_weight.get(name, 1) for name in listed(sra.resources) if sra.enable}
        self._scarce = {name: 100 * sra.weight * w / sum(scarce.values()) for name, w in scarce.items() if w}
        self._kept = {
            device: {
                name: unit * float(proportional.resource_proportion.get(f"{device}.{name}", 1))
                for name, unit in _UNITS.items()
            }
            for device in listed(proportional.resources)
            if proportional.enable
        }

    def score_fill(self, shape: Shape, rows: Rows) -> Scores:
        nodes = self.state.nodes
        scores = np.zeros(nodes.present[rows].shape)
        for name, packs, scale in self._terms[shape]:
            after = nodes.used[name][rows] + shape.request[name]
            full = np.minimum(after / np.maximum(nodes.allocatable[name][rows], 1), 1)
            scores += scale * (full if packs else 1 - full)
        for name, scale in self._scarce.items():
            scores += scale * (nodes.allocatable[name][rows] == 0)
        return scores

    def filter(self, task: Task) -> Sequence[Refusal]:
        request = task.shape.request
        if not self._kept or not request.keys().isdisjoint(self._kept):
            return ()
        nodes, soon = self.state.nodes, self.state.neighbours.soon
        left = {name: nodes.room(name, soon) - request.get(name, 0) for name in _UNITS}
        fits = (left["cpu"] >= 0) & (left["memory"] >= 0)
        refusals = []
        for device, kept in self._kept.items():
            idle = nodes.room(device, soon)
            refused = fits & ((left["cpu"] < idle * kept["cpu"]) | (left["memory"] < idle * kept["memory"]))
            if refused.any():
                # A pod that takes a device may take less than was kept for it.
                reason = f"node(s) kept their CPU and memory for idle {device}"
                refusals.append(Refusal(reason, refused, arrivals_help=True))
        return refusals

    def _terms_of(self, shape: Shape) -> list[tuple[str, bool, float]]:
        """For each resource that counts, whether to pack it, and the most that it can score."""
        own = shape.annotations.get(keys.STRATEGY_TYPE)
        weights = strategy_weights(shape.annotations.get(keys.STRATEGY_WEIGHT, ""))
        if own in get_args(Strategy) and weights is not None:
            terms = [(name, own, weights[name]) for name in shape.request if weights.get(name)]
        else:
            terms = [(name, s.type, s.weight or 1) for name in shape.request if (s := self._strategy(name))]
        total = sum(weight for _, _, weight in terms)
        return [(name, type == "MostAllocated", 100 * self._weight * w / total) for name, type, w in terms]

    def _strategy(self, name: str) -> ResourceStrategy | None:
        """An exact name wins, and then the longest prefix."""
        patterns = (name, *(f"{name[:length]}*" for length in range(len(name), 0, -1)))
        return next((self._strategies[pattern] for pattern in patterns if pattern in self._strategies), None)


def _check_listed(where: str, given: Collection[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(
                f'"{name}" in {where} has no effect; `resources` allows {", ".join(known) or "none"}'
            )
