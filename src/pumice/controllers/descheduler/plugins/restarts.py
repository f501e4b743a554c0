"""Move pods whose containers keep restarting, in case the node is the cause."""

from typing import Literal

from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope, Positive
from pumice.controllers.descheduler.plugins.shared.pods import containers, selected, states


class Arguments(PodScope, frozen=True, kw_only=True):
    pod_restart_threshold: Positive
    including_init_containers: bool = False
    states: tuple[Literal["Running", "CrashLoopBackOff"], ...] = ()


class RemovePodsHavingTooManyRestarts(Plugin):
    point = "deschedule"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        arguments, with_init = self.arguments, self.arguments.including_init_containers
        for pod in selected(round, arguments.selects):
            restarts = sum(container.restart_count for container in containers(pod, with_init))
            if restarts >= arguments.pod_restart_threshold and (
                not arguments.states or states(pod, with_init) & set(arguments.states)
            ):
                round.evict(pod, f"its containers have restarted {restarts} times")
