"""Remove pods in the phase Failed."""

from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.pods import containers, selected, states
from pumice.controllers.migration.settings import Count


class Arguments(PodScope, frozen=True):
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    including_init_containers: bool = False
    min_pod_lifetime_seconds: Count = 3600
    exclude_owner_kinds: tuple[str, ...] = ()


class RemoveFailedPods(Plugin):
    point = "deschedule"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        for pod in selected(round, self.arguments.selects):
            if pod.status.phase == "Failed" and self._is_meant(pod, round.now):
                round.evict(pod, "it has failed")

    def _is_meant(self, pod: Pod, now: float) -> bool:
        arguments, with_init = self.arguments, self.arguments.including_init_containers
        codes = {one.state.terminated.exit_code for one in containers(pod, with_init) if one.state.terminated}
        return (
            now - pod.created >= arguments.min_pod_lifetime_seconds
            and not any(
                owner.kind in arguments.exclude_owner_kinds for owner in pod.metadata.owner_references
            )
            and (not arguments.reasons or not states(pod, with_init).isdisjoint(arguments.reasons))
            and (not arguments.exit_codes or not codes.isdisjoint(arguments.exit_codes))
        )
