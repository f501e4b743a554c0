"""Workloads and PodMigrationJobs for the tests of arbitration and of the descheduler."""

import msgspec

from pumice.api import keys
from pumice.api.koordinator.reservation import KOORDINATOR
from pumice.controllers.migration.settings import MigrationSettings
from tests.support import manifests
from tests.support.cluster import Cluster


def settings(**arguments):
    return msgspec.convert(arguments, MigrationSettings)


def cluster_with(**arguments):
    cluster = Cluster(migration=settings(**arguments))
    cluster.add_nodes(3)
    return cluster


def replica_set(cluster, name, nodes, *, kind="ReplicaSet", namespace="default", **options):
    """One running pod on each of `nodes`. Nothing replaces a pod that goes."""
    metadata = {"name": name, "namespace": namespace}
    owner = cluster.apply(
        {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"replicas": len(nodes)}}
    )
    pods = []
    for index, node in enumerate(nodes):
        pod = manifests.pod(f"{name}-{index}", namespace=namespace, node=f"node-{node}", **options)
        pod["metadata"]["ownerReferences"] = [owner.object.as_owner()]
        pods.append(cluster.apply(pod))
    return pods


def migrate(cluster, pod, name=None, **spec):
    """Paused unless `spec` says otherwise, so that it is judged and then stays as it is."""
    reference = {"namespace": pod.namespace, "name": pod.name}
    return cluster.apply(
        {
            "apiVersion": KOORDINATOR,
            "kind": "PodMigrationJob",
            "metadata": {"name": name or pod.name},
            "spec": {"podRef": reference, "paused": True, **spec},
        }
    )


def passed(jobs):
    return [
        job.name for job in jobs if keys.PASSED_ARBITRATION in job.annotations and not job.object.finished
    ]


def abort(cluster, job):
    cluster.patch(job, {"status": {"phase": "Aborted"}})
