"""Measured load: Koordinator's NodeMetric, and the kinds of Kubernetes' metrics APIs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import ClassVar, TypeVar

import msgspec

from pumice.api.meta import Api, Document, Object, ObjectMeta, Struct
from pumice.api.quantity import Quantity, ResourceList

T = TypeVar("T", bound=Object)


class ResourceMap(Struct, frozen=True):
    resources: ResourceList = {}


class NodeUsage(Struct, frozen=True):
    system_usage: ResourceMap = ResourceMap()


class PodUsage(Struct, frozen=True):
    name: str = ""
    namespace: str = ""
    pod_usage: ResourceMap = ResourceMap()


class NodeMetricStatus(Struct, frozen=True):
    update_time: datetime | None = None
    node_metric: NodeUsage | None = None
    pods_metric: tuple[PodUsage, ...] = ()


class NodeMetric(Object, frozen=True):
    """Written by koordlet, under the name of its node."""

    api: ClassVar[Api] = Api(
        "slo.koordinator.sh/v1alpha1", "NodeMetric", "nodemetrics", namespaced=False, optional=True
    )
    status: NodeMetricStatus = NodeMetricStatus()


class NodeMetrics(Object, frozen=True):
    """The metrics API has no watches and no resourceVersions, so this is read with `ReadAll`."""

    api: ClassVar[Api] = Api(
        "metrics.k8s.io/v1beta1", "NodeMetrics", "nodes", namespaced=False, optional=True
    )
    timestamp: datetime | None = None
    usage: ResourceList = {}


class ContainerMetrics(Struct, frozen=True):
    usage: ResourceList = {}


class PodMetrics(Object, frozen=True):
    api: ClassVar[Api] = Api("metrics.k8s.io/v1beta1", "PodMetrics", "pods", optional=True)
    containers: tuple[ContainerMetrics, ...] = ()


class _MetricValue(Object, frozen=True, kw_only=True):
    """An item of the custom metrics API, where each metric has a path of its own."""

    described_object: ObjectMeta
    timestamp: datetime
    value: Quantity


def _of_all_nodes(metric: str) -> Api:
    return Api("custom.metrics.k8s.io/v1beta1", "MetricValue", f"nodes/*/{metric}", False, optional=True)


class NodeCpuAverage(_MetricValue, frozen=True):
    api: ClassVar[Api] = _of_all_nodes("node_cpu_usage_avg")


class NodeMemoryAverage(_MetricValue, frozen=True):
    api: ClassVar[Api] = _of_all_nodes("node_memory_usage_avg")


def decoded(kind: type[T], documents: Iterable[tuple[Object, Document]]) -> Iterator[T]:
    """What a `ReadAll` found, less what does not decode."""
    for _, document in documents:
        with suppress(msgspec.ValidationError):
            raw = document if isinstance(document, msgspec.Raw) else msgspec.json.encode(document)
            yield msgspec.json.decode(raw, type=kind)
