"""Replace pods that are older than a limit, the oldest first."""

from pumice.api.times import format_duration
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.pods import selected, states
from pumice.controllers.migration.settings import Count


class Arguments(PodScope, frozen=True, kw_only=True):
    max_pod_life_time_seconds: Count
    states: tuple[str, ...] = ()
    including_init_containers: bool = False


class PodLifeTime(Plugin):
    point = "deschedule"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        arguments, limit = self.arguments, self.arguments.max_pod_life_time_seconds
        old = [pod for pod in selected(round, arguments.selects) if round.now - pod.created > limit]
        for pod in sorted(old, key=lambda pod: pod.created):
            if not arguments.states or states(pod, arguments.including_init_containers) & set(
                arguments.states
            ):
                round.evict(pod, f"it is older than {format_duration(limit)}")
