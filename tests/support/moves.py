"""Manifests and stand-in workloads for tests of migration on the simulator."""

from pumice.api import keys
from pumice.api.effects import Delete, Evict
from pumice.api.kubernetes.pod import Pod
from tests.support import manifests


def migration(pod, *, name="move", arbitrated=False, labels=None, **spec):
    return {
        "apiVersion": "scheduling.koordinator.sh/v1alpha1",
        "kind": "PodMigrationJob",
        "metadata": {
            "name": name,
            "labels": labels or {},
            "annotations": {keys.PASSED_ARBITRATION: "true"} if arbitrated else {},
        },
        "spec": {"podRef": {"namespace": "default", "name": pod}, **spec},
    }


def budget(allowed, **labels):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "budget", "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}},
        "status": {"disruptionsAllowed": allowed},
    }


class Workload:
    """Plays Kubernetes' controller of a ReplicaSet or StatefulSet, whose pods start on node-0."""

    def __init__(self, cluster, kind="ReplicaSet", replicas=2, node="node-0", labels=None, **options):
        self._cluster, self._kind = cluster, kind
        self._options = {"labels": {"app": "web", **(labels or {})}, **options}
        self.replicas, self._made = replicas, 0
        metadata = {"name": "web", "namespace": "default"}
        self.handle = cluster.apply(
            {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"replicas": replicas}}
        )
        self.fill(node)

    def fill(self, node=None):
        pods = self.handle.pods
        if self._kind == "StatefulSet":
            names = sorted({f"web-{index}" for index in range(self.replicas)} - {pod.name for pod in pods})
        else:
            lacking = self.replicas - sum(not pod.object.terminating for pod in pods)
            names = [f"web-{self._made + index}" for index in range(lacking)]
        for name in names:
            self._made += 1
            pod = manifests.pod(name, node=node, **self._options)
            pod["metadata"] |= {"generateName": "web-", "ownerReferences": [self.handle.object.as_owner()]}
            self._cluster.apply(pod)

    def run(self, seconds):
        for _ in range(seconds):
            self._cluster.advance(1)
            self.fill()


def training(cluster, pods=3, *, nodes=6, wish=None, policies=(), min_available=None, queue=None, **options):
    """A running Job with a node for each pod."""
    cluster.add_nodes(nodes, gpu=8)
    task = manifests.task("worker", pods, min_available=min_available, gpu=8, stops_after="2s", **options)
    job = manifests.job("train", [task], min_available=min_available, queue=queue, policies=list(policies))
    job["metadata"]["annotations"] = {keys.MIGRATE: wish} if wish else {}
    handle = cluster.apply(job)
    cluster.advance(3)
    return handle


def evicted(cluster):
    """The UID in each eviction or deletion of a pod that the migration controller got through."""
    return [
        write.effect.target.uid
        for write in cluster.writes
        if write.component == "migration-controller" and write.status in (0, 200)
        if isinstance(write.effect, Evict | Delete) and isinstance(write.effect.target, Pod)
    ]


def outcome(job):
    return job.phase, job.status.get("reason"), job.status.get("message")


def theirs(cluster, node="node-1", **options):
    """A user's own Reservation, and the `reservationOptions` that name it."""
    options.setdefault("owners", [{"labelSelector": {"matchLabels": {"app": "web"}}}])
    kept = cluster.apply(manifests.reservation("kept", node=node, **options))
    cluster.advance(1)
    return kept, {"reservationRef": {"name": "kept"}}
