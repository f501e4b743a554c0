"""Kubernetes' own workloads, as far as the gangs of their pods depend on them."""

from typing import ClassVar

from pumice.api.meta import Api, Object, Struct


class WorkloadSpec(Struct, frozen=True):
    replicas: int | None = None


class Workload(Object, frozen=True):
    spec: WorkloadSpec = WorkloadSpec()


class ReplicaSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "ReplicaSet", "replicasets")


class StatefulSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "StatefulSet", "statefulsets")


class DaemonSet(Workload, frozen=True):
    api: ClassVar[Api] = Api("apps/v1", "DaemonSet", "daemonsets")


class BatchJob(Workload, frozen=True):
    api: ClassVar[Api] = Api("batch/v1", "Job", "jobs")


WORKLOADS: tuple[type[Workload], ...] = (ReplicaSet, StatefulSet, DaemonSet, BatchJob)
