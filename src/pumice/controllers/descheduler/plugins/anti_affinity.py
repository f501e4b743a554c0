"""Move pods that share a topology domain with a pod that their required anti-affinity names."""

from collections import defaultdict
from collections.abc import Hashable

from pumice.api.kubernetes.affinity import PodAffinityTerm
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.descheduler.plugin import Plugin, Round
from pumice.controllers.descheduler.plugins.shared.arguments import PodScope
from pumice.controllers.descheduler.plugins.shared.labels import LabelIndex
from pumice.controllers.descheduler.plugins.shared.pods import movable, staying


class RemovePodsViolatingInterPodAntiAffinity(Plugin):
    point = "deschedule"
    arguments_type = PodScope
    arguments: PodScope
    kinds = (Namespace,)

    def run(self, round: Round) -> None:
        pods = [pod for node in round.nodes for pod in staying(round, node)]
        if not (averse := [pod for pod in pods if pod.spec.affinity.pod_anti_affinity.required]):
            return
        rivals = _Rivals(round, pods)
        for pod in movable(round, averse, self.arguments.selects):
            for term in pod.spec.affinity.pod_anti_affinity.required:
                if rival := rivals.of(pod, term):
                    round.evict(
                        pod, f"its anti-affinity forbids sharing {term.topology_key} with {rival.key}"
                    )
                    break


class _Rivals:
    """The pods that each distinct term names, by domain."""

    def __init__(self, round: Round, pods: list[Pod]) -> None:
        self._round = round
        self._index = LabelIndex(pods)
        self._named: dict[Hashable, dict[str | None, list[Pod]]] = {}

    def of(self, pod: Pod, term: PodAffinityTerm) -> Pod | None:
        if (named := term.selector_for(pod.labels)) is None or (domain := self._domain(pod, term)) is None:
            return None
        wanted = named.requirements
        selector = term.namespace_selector
        names = term.namespaces or (() if selector is not None else (pod.namespace,))
        identity = wanted, term.topology_key, names, None if selector is None else selector.requirements
        if identity not in self._named:
            if selector is not None:
                names += tuple(
                    name for name, one in self._round.store[Namespace].items() if selector.matches(one.labels)
                )
            self._named[identity] = defaultdict(list)
            for namespace in dict.fromkeys(names):
                for found in self._index.matching(namespace, wanted):
                    self._named[identity][self._domain(found, term)].append(found)
        present = self._named[identity][domain]
        for place in reversed(range(len(present))):
            if self._round.leaving(present[place]):
                del present[place]
            elif present[place] is not pod:
                return present[place]
        return None

    def _domain(self, pod: Pod, term: PodAffinityTerm) -> str | None:
        return self._round.store[Node][pod.spec.node_name].labels.get(term.topology_key)
