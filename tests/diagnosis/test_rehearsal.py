"""What `pumice migrate --dry-run` finds on a copy."""

import pytest

from pumice.api.kubernetes.pod import Pod
from pumice.cli.migrate.choice import Move
from pumice.cli.migrate.progress import latest_step
from pumice.core import Options
from pumice.diagnosis.rehearsal import Rehearsal
from pumice.diagnosis.whatif import Snapshot
from tests.support.moves import Workload, budget

APART = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
KINDS = ("Node", "Queue", "PodGroup", "Pod", "ReplicaSet", "StatefulSet", "PodDisruptionBudget")


def rehearse(cluster):
    documents = [handle.manifest for kind in KINDS for handle in cluster.list(kind)]
    snapshot = Snapshot(documents, Options(), cluster.now)
    rehearsal, pods = Rehearsal(snapshot.trial()), snapshot[Pod]
    names = [rehearsal.add(Move([pod.object]).manifest(900)) for pod in pods.values()]
    rehearsal.run()
    return [rehearsal.job(name).phase for name in names], sorted(map(rehearsal.node_of, pods))


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
def test_pods_take_turns_under_a_budget_of_one_and_keep_apart(cluster, kind):
    cluster.add_nodes(4, gpu=8)
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}
    Workload(cluster, kind, replicas=3, gpu=1, affinity=affinity).run(2)
    cluster.apply(budget(1, app="web"))

    assert rehearse(cluster) == (["Succeeded"] * 3, ["node-1", "node-2", "node-3"])


def test_room_for_one_pod_is_promised_to_one_pod(cluster):
    cluster.add_node("node-0", gpu=8, unschedulable=True)
    cluster.add_node("node-1", gpu=4)
    Workload(cluster, gpu=4).run(2)

    phases, nodes = rehearse(cluster)
    assert (sorted(phases), nodes) == (["Running", "Succeeded"], ["node-0", "node-1"])


def test_a_paused_job_is_named_as_what_the_move_waits_for(cluster):
    cluster.add_nodes(2, gpu=8)
    Workload(cluster, gpu=4).run(1)
    documents = [handle.manifest for kind in KINDS for handle in cluster.list(kind)]
    snapshot = Snapshot(documents, Options(), cluster.now)
    pod = next(iter(snapshot[Pod].values()))
    manifest = Move([pod.object]).manifest(900)
    manifest["spec"]["paused"] = True
    rehearsal = Rehearsal(snapshot.trial())
    name = rehearsal.add(manifest)
    rehearsal.run()

    assert latest_step(rehearsal.job(name)) == f"its PodMigrationJob {name} is paused (spec.paused)"
