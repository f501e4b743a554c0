"""Move pods whose node no longer suits their node affinity, if another node does."""

from collections.abc import Hashable
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.node_rules import selects

AffinityType = Literal[
    "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
]


class Arguments(PodScope, frozen=True):
    node_affinity_type: tuple[AffinityType, ...] = ()

    def __post_init__(self) -> None:
        if not self.node_affinity_type:
            raise ValueError("nodeAffinityType is required")


class RemovePodsViolatingNodeAffinity(Plugin):
    point = "deschedule"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        required = "requiredDuringSchedulingIgnoredDuringExecution" in self.arguments.node_affinity_type
        preferred = "preferredDuringSchedulingIgnoredDuringExecution" in self.arguments.node_affinity_type
        targets = Targets(round, round.nodes)
        scores: dict[Hashable, NDArray[np.int64]] = {}
        for row, node in enumerate(round.nodes):
            for pod in movable(round, staying(round, node), self._has_affinity):
                affinity = pod.spec.affinity.node_affinity
                if required and affinity.required is not None and not selects(pod, node):
                    reason = f"node {node.name} no longer meets its required node affinity"
                    targets.move(pod, partial(round.evict, pod, reason))
                elif preferred and affinity.preferred:
                    if affinity.preferred not in scores:
                        scores[affinity.preferred] = np.array([_preference(pod, one) for one in round.nodes])
                    score = scores[affinity.preferred]
                    reason = f"it prefers another node to {node.name}"
                    targets.move(pod, partial(round.evict, pod, reason), score > score[row])

    def _has_affinity(self, pod: Pod) -> bool:
        affinity = pod.spec.affinity.node_affinity
        return (affinity.required is not None or bool(affinity.preferred)) and self.arguments.selects(pod)


def _preference(pod: Pod, node: Node) -> int:
    return sum(
        term.weight for term in pod.spec.affinity.node_affinity.preferred if term.preference.matches(node)
    )
