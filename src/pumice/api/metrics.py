"""Measured load: Koordinator's NodeMetric, and the two kinds of Kubernetes' metrics API."""

from datetime import datetime
from typing import ClassVar

from pumice.api.meta import Api, Object, Struct
from pumice.api.quantity import ResourceList


class ResourceMap(Struct, frozen=True):
    resources: ResourceList = {}


class NodeUsage(Struct, frozen=True):
    node_usage: ResourceMap = ResourceMap()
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
