"""What a pod asks of a node, apart from room."""

from collections.abc import Hashable

from pumice.api.kubernetes.node import Node, Taint
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import NodeSelectorTerm


def rules_of(pod: Pod) -> Hashable:
    spec = pod.spec
    return frozenset((spec.node_selector or {}).items()), spec.affinity.node_affinity, spec.tolerations


def matches(term: NodeSelectorTerm, node: Node) -> bool:
    """An empty term matches no node."""
    return (
        bool(term.match_expressions or term.match_fields)
        and all(one.accepts(node.labels.get(one.key)) for one in term.match_expressions)
        and all(one.accepts(node.name) for one in term.match_fields)
    )


def selects(pod: Pod, node: Node) -> bool:
    required = pod.spec.affinity.node_affinity.required
    return all(node.labels.get(key) == value for key, value in (pod.spec.node_selector or {}).items()) and (
        required is None or any(matches(term, node) for term in required.node_selector_terms)
    )


def untolerated(pod: Pod, node: Node) -> list[Taint]:
    return [
        taint for taint in node.spec.taints if not any(one.tolerates(taint) for one in pod.spec.tolerations)
    ]


def tolerates(pod: Pod, node: Node) -> bool:
    return all(taint.effect == "PreferNoSchedule" for taint in untolerated(pod, node))


def welcomes(pod: Pod, node: Node) -> bool:
    return not node.spec.unschedulable and selects(pod, node) and tolerates(pod, node)
