"""Even out how much of each resource is requested on a node."""

import math
from functools import partial
from typing import Annotated

from msgspec import Meta

from pumice.api.kubernetes.node import Node
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import MovingScope
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying, total_request
from pumice.controllers.descheduler.plugins.shared.targets import Targets


class Arguments(MovingScope, frozen=True):
    resources: Annotated[tuple[str, ...], Meta(min_length=2)] = ("cpu", "memory")
    imbalance_threshold: Annotated[float, Meta(ge=0)] = 0.15
    min_improvement_threshold: Annotated[float, Meta(ge=0)] = 0.02


class FragmentationAware(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        nodes = self.arguments.nodes(round)
        targets = Targets(round, nodes)
        for node in nodes:
            self._even_out(round, node, targets)

    def _even_out(self, round: Round, node: Node, targets: Targets) -> None:
        arguments, allocatable = self.arguments, round.allocatable(node)
        if len(names := [name for name in arguments.resources if allocatable.get(name)]) < 2:
            return
        pods = staying(round, node)
        used = total_request(round, pods)
        before = _deviation([used.get(name, 0) / allocatable[name] for name in names])
        if before <= arguments.imbalance_threshold:
            return
        options = []
        for pod in movable(round, pods, arguments.selects):
            own = round.request(pod)
            after = _deviation([(used.get(name, 0) - own.get(name, 0)) / allocatable[name] for name in names])
            if before - after > arguments.min_improvement_threshold:
                options.append((after, pod))
        for after, pod in sorted(options, key=lambda option: option[0]):
            reason = f"the imbalance of node {node.name} falls from {before:.2f} to {after:.2f} without it"
            evict = partial(arguments.evict, round, pod, reason)
            if targets.move(pod, evict) is not None if arguments.node_fit else evict():
                return


def _deviation(fractions: list[float]) -> float:
    mean = sum(fractions) / len(fractions)
    return math.sqrt(sum((fraction - mean) ** 2 for fraction in fractions) / len(fractions))
