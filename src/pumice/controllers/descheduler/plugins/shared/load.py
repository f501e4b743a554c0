"""Measured load, from NodeMetric objects or else from the metrics API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from pumice.api.effects import Result
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Key, Object, key_of
from pumice.api.metrics import NodeMetric, NodeMetrics, PodMetrics, decoded
from pumice.api.quantity import ResourceList, Resources, add, parse_resources
from pumice.controllers.descheduler.plugin import Round

T = TypeVar("T", bound=Object)


@dataclass(slots=True)
class Load:
    total: Resources
    pods: Mapping[Key, Resources] = field(default_factory=dict)


def fresh(stamp: datetime | None, since: float) -> bool:
    return stamp is not None and stamp.timestamp() >= since


def usable(metric: NodeMetric, since: float) -> bool:
    return metric.status.node_metric is not None and fresh(metric.status.update_time, since)


def measure(round: Round, nodes: list[Node], since: float) -> dict[str, Load]:
    """A node whose figures are absent, older than `since` or unreadable is left out."""
    of_nodes = _decoded(NodeMetrics, round.read(NodeMetrics))
    of_pods = _decoded(PodMetrics, round.read(PodMetrics))
    loads = {}
    for node in nodes:
        try:
            if (metric := round.store[NodeMetric].get(node.name)) and usable(metric, since):
                loads[node.name] = _from_koordlet(metric)
            elif (metrics := of_nodes.get(node.name)) and fresh(metrics.timestamp, since):
                found = (of_pods[pod.key] for pod in round.pods_on(node) if pod.key in of_pods)
                pods = {one.key: _sum([part.usage for part in one.containers]) for one in found}
                loads[node.name] = Load(parse_resources(metrics.usage), pods)
        except ValueError as error:
            round.say(f"the measured load of node {node.name} is unreadable: {error}")
    return loads


def _from_koordlet(metric: NodeMetric) -> Load:
    assert metric.status.node_metric
    pods = {
        key_of(one.namespace, one.name): parse_resources(one.pod_usage.resources)
        for one in metric.status.pods_metric
    }
    total = parse_resources(metric.status.node_metric.system_usage.resources)
    for usage in pods.values():
        add(total, usage)
    return Load(total, pods)


def _sum(parts: list[ResourceList]) -> Resources:
    total: Resources = {}
    for part in parts:
        add(total, parse_resources(part))
    return total


def _decoded(kind: type[T], result: Result | None) -> dict[Key, T]:
    return {found.key: found for found in decoded(kind, result.documents if result else ())}
