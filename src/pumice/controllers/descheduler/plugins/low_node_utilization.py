"""Move pods from nodes with high requests to nodes with low ones."""

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import Thresholds
from pumice.controllers.descheduler.plugins.shared.levels import requested_levels
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.settings import Count, Namespaces, Section
from pumice.runtime.levels import Relief, band, check_band


class Arguments(Section, frozen=True):
    thresholds: Thresholds
    target_thresholds: Thresholds
    use_deviation_thresholds: bool = False
    number_of_nodes: Count = 0
    evictable_namespaces: Namespaces = Namespaces()

    def __post_init__(self) -> None:
        if not self.thresholds or self.thresholds.keys() != self.target_thresholds.keys():
            raise ValueError("thresholds and targetThresholds must name the same resources, at least one")
        deviation = self.use_deviation_thresholds
        check_band("thresholds", self.thresholds, "targetThresholds", self.target_thresholds, deviation)

    def selects(self, pod: Pod) -> bool:
        return self.evictable_namespaces.allows(pod.namespace)


class LowNodeUtilization(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        arguments, levels = self.arguments, requested_levels(round)
        low, high = band(
            levels, arguments.thresholds, arguments.target_thresholds, arguments.use_deviation_thresholds
        )
        cold = [level for level in levels if level.cold(low)]
        if len(cold) <= arguments.number_of_nodes:
            return

        def candidates(node: Node) -> list[Pod]:
            return movable(round, staying(round, node), arguments.selects)

        hot = sorted(
            (level for level in levels if level.above(high)), key=lambda one: -one.weighted(high, {})
        )
        targets = Targets(round, [level.node for level in cold])
        Relief(high, candidates, round.request, round.evict, targets, "requested").run(levels, hot, cold)
