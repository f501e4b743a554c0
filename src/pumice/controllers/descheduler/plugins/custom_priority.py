"""Move pods from earlier tiers of nodes, such as those paid by the hour, to later ones."""

from functools import partial
from typing import Literal

import numpy as np

from pumice.api.effects import Patch
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import MovingScope
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying
from pumice.controllers.descheduler.plugins.shared.targets import Mask, Targets
from pumice.controllers.migration.settings import Section


class Tier(Section, frozen=True):
    name: str
    node_selector: LabelSelector


class Arguments(MovingScope, frozen=True):
    eviction_order: tuple[Tier, ...] = ()
    mode: Literal["BestEffort", "DrainNode"] = "BestEffort"
    auto_cordon: bool = False

    def __post_init__(self) -> None:
        if len({tier.name for tier in self.eviction_order}) < max(2, len(self.eviction_order)):
            raise ValueError("evictionOrder needs two or more tiers, each with a name of its own")
        if self.auto_cordon and self.mode != "DrainNode":
            raise ValueError("autoCordon needs mode: DrainNode")


class CustomPriority(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        tiers, nodes = self.arguments.eviction_order, self.arguments.nodes(round)
        ranks = np.array([self._rank(node) for node in nodes])
        targets = Targets(round, nodes)
        move = self._drain if self.arguments.mode == "DrainNode" else self._thin_out
        for rank, tier in enumerate(tiers):
            if (later := ranks > rank).any():
                sources = [nodes[row] for row in np.flatnonzero(ranks == rank)]
                for node in sorted(sources, key=lambda node: len(round.pods_on(node))):
                    move(
                        round,
                        node,
                        targets,
                        later,
                        f"node {node.name} is in tier {tier.name}, which is to be left",
                    )

    def _rank(self, node: Node) -> int:
        tiers = enumerate(self.arguments.eviction_order)
        return next((rank for rank, tier in tiers if tier.node_selector.matches(node.labels)), -1)

    def _thin_out(self, round: Round, node: Node, targets: Targets, later: Mask, reason: str) -> None:
        for pod in movable(round, staying(round, node), self.arguments.selects):
            evict = partial(self.arguments.evict, round, pod, reason)
            if self.arguments.node_fit:
                targets.move(pod, evict, later)
            else:
                evict()

    def _drain(self, round: Round, node: Node, targets: Targets, later: Mask, reason: str) -> None:
        pods = movable(round, staying(round, node), self.arguments.selects)
        planned = []
        for pod in pods:
            if (row := targets.find(pod, later)) is None:
                break
            targets.charge(pod, row)
            planned.append((pod, row))
        moved = 0
        for pod, row in planned:
            if len(planned) == len(pods) and self.arguments.evict(round, pod, reason):
                moved += 1
            else:
                targets.charge(pod, row, -1)
        if moved and self.arguments.auto_cordon and not (self.arguments.dry_run or node.spec.unschedulable):
            round.write(Patch(node, {"spec": {"unschedulable": True}}))
