"""Move the fewest pods that bring a topology spread constraint back within its skew."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pumice.api.kubernetes.affinity import SpreadConstraint
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.labels import LabelIndex
from pumice.controllers.descheduler.plugins.shared.pods import movable, unsettled
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.node_rules import rules_of, selects, tolerates

Domains = NDArray[np.int64]
"""The number of each node's domain, or -1."""


class Arguments(PodScope, frozen=True):
    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ("DoNotSchedule",)
    include_soft_constraints: bool = False
    topology_balance_node_fit: bool = True


class RemovePodsViolatingTopologySpreadConstraint(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        pods = [pod for node in round.nodes for pod in round.pods_on(node) if not pod.finished]
        index, targets = LabelIndex(pods), Targets(round, round.nodes)
        domains: dict[str, Domains] = {}
        seen: set[Hashable] = set()
        for pod in pods:
            for one in pod.spec.topology_spread_constraints:
                enforced = (
                    self.arguments.include_soft_constraints
                    or one.when_unsatisfiable in self.arguments.constraints
                )
                selector = one.selector_for(pod.labels)
                if not enforced or selector is None or not self.arguments.selects(pod):
                    continue
                wanted = selector.requirements
                policies = one.node_affinity_policy, one.node_taints_policy, rules_of(pod)
                identity = pod.namespace, wanted, one.topology_key, one.max_skew, policies
                # The scheduler counts no pod for an empty selector.
                if not wanted or identity in seen:
                    continue
                seen.add(identity)
                if one.topology_key not in domains:
                    domains[one.topology_key] = _domains(round, one.topology_key)
                eligible = _eligible(domains[one.topology_key], pod, one, targets)
                self._balance(round, one, index.matching(pod.namespace, wanted), eligible, targets)

    def _balance(
        self, round: Round, constraint: SpreadConstraint, pods: list[Pod], domains: Domains, targets: Targets
    ) -> None:
        members: dict[int, list[Pod]] = defaultdict(list)
        for pod in pods:
            if (domain := int(domains[targets.rows[pod.spec.node_name]])) >= 0:
                members[domain].append(pod)
        if not members or unsettled(round, pods):
            return
        # Infinity stands for "no domain of this constraint", and the last entry answers for -1.
        counts = np.full(len(domains) + 1, np.inf)
        counts[domains[domains >= 0]] = 0
        counts[list(members)] = [len(found) for found in members.values()]
        floor = counts.min() + constraint.max_skew
        crowded = {domain: found for domain, found in members.items() if len(found) > floor}
        # The fullest domain gives first: a pod's height is how many its domain has when its turn comes.
        turns = [
            (len(found) - place, domain, pod)
            for domain, found in crowded.items()
            for place, pod in enumerate(movable(round, found, self.arguments.selects))
        ]
        for _, domain, pod in sorted(turns, key=lambda turn: -turn[0]):
            room = counts[domains]
            if self.arguments.topology_balance_node_fit:
                room[~targets.open_to(pod)] = np.inf
            row = int(room.argmin())
            if (skew := counts[domain] - room[row]) <= constraint.max_skew:
                continue
            reason = (
                f"the skew over {constraint.topology_key} is {skew:.0f}, above maxSkew {constraint.max_skew}"
            )
            if round.evict(pod, reason):
                targets.charge(pod, row)
                counts[domain] -= 1
                counts[domains[row]] += 1


def _domains(round: Round, key: str) -> Domains:
    numbers: dict[str, int] = {}
    return np.array(
        [
            numbers.setdefault(node.labels[key], len(numbers)) if key in node.labels else -1
            for node in round.nodes
        ]
    )


def _eligible(domains: Domains, pod: Pod, constraint: SpreadConstraint, targets: Targets) -> Domains:
    if constraint.node_affinity_policy == "Honor":
        domains = np.where(targets.where(selects, pod), domains, -1)
    if constraint.node_taints_policy == "Honor":
        domains = np.where(targets.where(tolerates, pod), domains, -1)
    return domains
