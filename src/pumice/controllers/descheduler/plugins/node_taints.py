"""Move pods off nodes that have gained a taint which they do not tolerate."""

from pumice.api.kubernetes.node import Taint
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.pods import staying
from pumice.controllers.migration.node_rules import untolerated


class Arguments(PodScope, frozen=True):
    include_prefer_no_schedule: bool = False
    excluded_taints: tuple[str, ...] = ()
    included_taints: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.excluded_taints and self.included_taints:
            raise ValueError("give either includedTaints or excludedTaints, not both")

    def counts(self, taint: Taint) -> bool:
        if taint.effect != "NoSchedule" and not (
            taint.effect == "PreferNoSchedule" and self.include_prefer_no_schedule
        ):
            return False
        spellings = {taint.key, f"{taint.key}={taint.value}"}
        if self.included_taints:
            return not spellings.isdisjoint(self.included_taints)
        return spellings.isdisjoint(self.excluded_taints)


class RemovePodsViolatingNodeTaints(Plugin):
    point = "deschedule"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        for node in (node for node in round.nodes if node.spec.taints):
            for pod in filter(self.arguments.selects, staying(round, node)):
                if taint := next(filter(self.arguments.counts, untolerated(pod, node)), None):
                    round.evict(pod, f"it does not tolerate the taint {taint.key} of node {node.name}")
