"""Rank a workload's pods so that scaling it down empties whole nodes."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from pumice.api import keys
from pumice.api.effects import Lane, Patch
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import NativeScope, Positive
from pumice.controllers.descheduler.plugins.shared.pods import staying
from pumice.runtime.levels import Level

_LAST = 2**31 - 1


class Arguments(NativeScope, frozen=True):
    strategy: Literal["CalculateOnly", "EvictDirectly"] = "CalculateOnly"
    max_pods_to_evict: Positive | None = None
    resources: Annotated[tuple[str, ...], Meta(min_length=1)] = ("cpu", "memory")
    resource_weights: dict[str, Annotated[float, Meta(ge=0)]] = {}

    def __post_init__(self) -> None:
        if self.strategy == "EvictDirectly" and not self.max_pods_to_evict:
            raise ValueError("strategy: EvictDirectly needs maxPodsToEvict")
        if strangers := sorted(self.resource_weights.keys() - set(self.resources)):
            raise ValueError(f"{strangers[0]} is in resourceWeights but not in resources")


class ScaleDownBinPack(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        nodes = self.arguments.nodes(round)
        ranks = sorted((self._rank(round, node) for node in nodes), key=lambda one: (one[0], len(one[1])))
        ranked = [pod for _, pods in ranks for pod in pods]
        if self.arguments.strategy == "EvictDirectly":
            left = self.arguments.max_pods_to_evict or 0
            for pod in ranked:
                if left and round.evict(pod, f"node {pod.spec.node_name} is among the easiest to empty"):
                    left -= 1
            return
        costs = {pod.key: rank for rank, pod in enumerate(ranked)}
        for pod in (pod for node in nodes for pod in staying(round, node) if self.arguments.selects(pod)):
            if pod.annotations.get(keys.POD_DELETION_COST) != (cost := str(costs.get(pod.key, _LAST))):
                body = {"metadata": {"annotations": {keys.POD_DELETION_COST: cost}}}
                round.write(Patch(pod, body, lane=Lane.REPORT))

    def _rank(self, round: Round, node: Node) -> tuple[float, list[Pod]]:
        """What would stay on the node over what could go, and the pods that could go, largest first."""
        arguments, allocatable, pods = self.arguments, round.allocatable(node), staying(round, node)
        sizes = {
            pod.key: Level(node, allocatable, round.request(pod)).weighted(
                arguments.resources, arguments.resource_weights
            )
            for pod in pods
        }
        chosen = [pod for pod in pods if arguments.selects(pod) and round.evictable(pod)]
        chosen.sort(key=lambda pod: (-sizes[pod.key], -pod.created, pod.key))
        going = sum(sizes.pop(pod.key) for pod in chosen)
        others = sum(sizes.values())
        return (others / going if going else math.inf if others else 0), chosen
