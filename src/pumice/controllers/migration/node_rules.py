"""What a pod asks of a node, apart from room."""

from collections.abc import Hashable

from pumice.api.kubernetes.node import Node, Taint, tolerated
from pumice.api.kubernetes.pod import Pod


def rules_of(pod: Pod) -> Hashable:
    spec = pod.spec
    return frozenset((spec.node_selector or {}).items()), spec.affinity.node_affinity, spec.tolerations


def selects(pod: Pod, node: Node) -> bool:
    required = pod.spec.affinity.node_affinity.required
    labelled = (pod.spec.node_selector or {}).items() <= node.labels.items()
    return labelled and (required is None or required.matches(node))


def untolerated(pod: Pod, node: Node) -> list[Taint]:
    return [taint for taint in node.spec.taints if not tolerated(taint, pod.spec.tolerations)]


def tolerates(pod: Pod, node: Node) -> bool:
    return all(taint.effect == "PreferNoSchedule" for taint in untolerated(pod, node))


def welcomes(pod: Pod, node: Node) -> bool:
    return not node.spec.unschedulable and selects(pod, node) and tolerates(pod, node)
