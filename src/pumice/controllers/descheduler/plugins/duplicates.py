"""Spread the like pods of one owner evenly over the nodes that they may run on."""

import math
from collections import defaultdict
from collections.abc import Hashable
from functools import partial

import numpy as np

from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.pods import movable, unsettled
from pumice.controllers.descheduler.plugins.shared.targets import Targets
from pumice.controllers.migration.node_rules import welcomes
from pumice.controllers.migration.settings import Namespaces, Section


class Arguments(Section, frozen=True):
    namespaces: Namespaces = Namespaces()
    exclude_owner_kinds: tuple[str, ...] = ()

    def selects(self, pod: Pod) -> bool:
        return self.namespaces.allows(pod.namespace)


class RemoveDuplicates(Plugin):
    point = "balance"
    arguments_type = Arguments
    arguments: Arguments

    def run(self, round: Round) -> None:
        families: dict[Hashable, dict[int, list[Pod]]] = defaultdict(lambda: defaultdict(list))
        for row, node in enumerate(round.nodes):
            for pod in (pod for pod in round.pods_on(node) if not pod.finished):
                owners = tuple((owner.kind, owner.name) for owner in pod.metadata.owner_references)
                if owners and not any(kind in self.arguments.exclude_owner_kinds for kind, _ in owners):
                    images = tuple(sorted(container.image for container in pod.spec.containers))
                    families[pod.namespace, owners, images][row].append(pod)
        targets = Targets(round, round.nodes)
        for family in families.values():
            members = [pod for pods in family.values() for pod in pods]
            if len(members) > len(family) and not unsettled(round, members):
                self._spread(round, family, targets)

    def _spread(self, round: Round, family: dict[int, list[Pod]], targets: Targets) -> None:
        counts = np.zeros(len(targets.nodes), dtype=int)
        counts[list(family)] = [len(pods) for pods in family.values()]
        sample = next(iter(family.values()))[0]
        share = math.ceil(counts.sum() / max(int(targets.where(welcomes, sample).sum()), 1))
        for row, pods in family.items():
            if len(pods) <= share:
                continue
            owner = sample.metadata.owner_references[0]
            reason = f"{len(pods)} pods of {owner.kind} {owner.name} are on one node, whose share is {share}"
            for pod in movable(round, pods, self.arguments.selects):
                if counts[row] <= share:
                    break
                if (to := targets.move(pod, partial(round.evict, pod, reason), counts < share)) is not None:
                    counts[row] -= 1
                    counts[to] += 1
