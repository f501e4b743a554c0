"""Move pods off nearly empty nodes, so that those can be removed or given to large pods."""

from functools import partial

from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import Thresholds
from pumice.controllers.descheduler.plugins.shared.levels import requested_levels
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.settings import Count, Namespaces, Section


class Arguments(Section, frozen=True):
    thresholds: Thresholds
    number_of_nodes: Count = 0
    evictable_namespaces: Namespaces = Namespaces()

    def __post_init__(self) -> None:
        if not self.thresholds:
            raise ValueError("thresholds must name a resource")

    def selects(self, pod: Pod) -> bool:
        return self.evictable_namespaces.allows(pod.namespace)


class HighNodeUtilization(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        thresholds, levels = self.arguments.thresholds, requested_levels(round)
        sparse = [level for level in levels if not level.above(thresholds)]
        if len(sparse) <= self.arguments.number_of_nodes:
            return
        targets = Targets(round, [level.node for level in levels if level.above(thresholds)])
        for level in sorted(sparse, key=lambda one: one.weighted(thresholds, {})):
            reason = f"node {level.node.name} is underutilized"
            for pod in movable(round, staying(round, level.node), self.arguments.selects):
                targets.move(pod, partial(round.evict, pod, reason))
