"""Kubernetes' own workloads, as far as the gangs of their pods depend on them."""

from datetime import datetime
from typing import ClassVar

from pumice.api.kubernetes.conditions import Condition
from pumice.api.meta import Api, Object, Struct


class WorkloadSpec(Struct, frozen=True):
    replicas: int | None = None
    parallelism: int | None = None
    suspend: bool = False


class WorkloadStatus(Struct, frozen=True):
    conditions: tuple[Condition, ...] = ()
    start_time: datetime | None = None
    completion_time: datetime | None = None


class Workload(Object, frozen=True):
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def wants_pods(self) -> bool:
        spec = self.spec
        failed = any((found.type, found.status) == ("Failed", "True") for found in self.status.conditions)
        return not (0 in (spec.replicas, spec.parallelism) or spec.suspend or failed or self.terminating)


class Deployment(Workload, frozen=True):
    """Only a simulation reads it. On a cluster, its ReplicaSets carry its annotations."""

    api: ClassVar[Api] = Api("apps/v1", "Deployment", "deployments")


class ReplicaSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "ReplicaSet", "replicasets")


class StatefulSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "StatefulSet", "statefulsets")


class DaemonSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "DaemonSet", "daemonsets")


class BatchJob(Workload, frozen=True):
    api: ClassVar[Api] = Api("batch/v1", "Job", "jobs")


WORKLOADS: tuple[type[Workload], ...] = (ReplicaSet, StatefulSet, DaemonSet, BatchJob)
WORKLOAD_KINDS = {(kind.api.api_version, kind.api.kind): kind for kind in WORKLOADS}
"""By the `apiVersion` and `kind` of an owner reference."""
