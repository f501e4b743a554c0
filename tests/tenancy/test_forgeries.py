"""What is tried by a tenant who may write pods, Jobs, PodGroups and Commands in the namespace `mallory`."""

import json

import pytest

from pumice.api import keys
from pumice.api.kubernetes.configuration import ConfigMap
from pumice.api.records import BINDING_RECORDS
from tests.support import evictions, manifests
from tests.support.cluster import Cluster

HERS = {"namespace": "mallory"}


def test_the_queue_of_uncharged_reservations_is_no_queue_for_a_gang(cluster):
    cluster.add_nodes(1, gpu=8)
    gang = cluster.add_gang("free-ride", gpu=8, queue="Uncharged", **HERS)
    cluster.advance("5s")
    assert (gang.running, gang.waiting_reason) == (0, "QueueNotFound")


@pytest.mark.parametrize("restart", [False, True])
def test_a_pod_cannot_use_up_anothers_reservation_by_saying_so(cluster, restart):
    cluster.add_nodes(1, gpu=8)
    room = cluster.apply(manifests.reservation("room", gpu=8))
    foothold = cluster.add_gang("foothold", **HERS)
    cluster.advance("5s")
    record = json.dumps({"name": "room", "uid": room.uid})
    cluster.patch(foothold.pods[0], {"metadata": {"annotations": {keys.RESERVATION_ALLOCATED: record}}})
    thief = cluster.add_gang("thief", gpu=8, annotations={keys.RESERVATION_ALLOCATED: record}, **HERS)
    if restart:
        cluster.restart()
    cluster.advance("1m")
    assert (room.phase, thief.running) == ("Available", 0)
    owner = cluster.add_gang("owner", gpu=8, labels={"owns": "room"})
    cluster.advance("5s")
    assert owner.running == 1


def test_a_forged_admission_claims_no_more_than_its_queue_could_give(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("small", capability={keys.GPU: 1})
    group = manifests.pod_group("squat", 1, queue="small", minResources={keys.GPU: 16}, **HERS)
    cluster.apply(group | {"status": {"phase": "Inqueue"}})
    job = cluster.submit("job", 2, gpu=8)
    cluster.advance("5s")
    assert job.running == 2


@pytest.mark.parametrize("state", ["Open", "Closed"])
def test_a_forged_status_passes_neither_a_capability_nor_a_closed_queue(cluster, state):
    cluster.add_nodes(1, gpu=8)
    cluster.apply(manifests.queue("small", capability={keys.GPU: 1}) | {"status": {"state": state}})
    gang = cluster.add_gang("gang", gpu=8 if state == "Open" else 1, queue="small", **HERS)
    scheduled = {"type": "Scheduled", "status": "True"}
    cluster.patch(gang, {"status": {"phase": "Running", "conditions": [scheduled]}})
    cluster.advance("1m")
    assert gang.running == 0


def test_a_forged_mark_does_not_block_the_queue_gate(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: 8})
    mark = {"annotations": {keys.GATE_LIFTED: "1"}, "schedulingGates": [{"name": "example.com/never"}]}
    cluster.add_gang("squat", gpu=8, queue="team", **mark, **HERS)
    gang = cluster.add_gang("gang", gpu=8, queue="team", schedulingGates=[{"name": keys.QUEUE_GATE}])
    cluster.advance("5s")
    assert gang.running == 1


def test_no_key_on_her_own_objects_evicts_or_outruns_an_equal():
    cluster = Cluster(evictions.config())
    cluster.add_nodes(1, gpu=8)
    victim = cluster.add_gang("victim", gpu=8, runs_for="10m")
    cluster.advance("5s")
    waiting = cluster.add_gang("waiting", gpu=8)
    cluster.advance("5s")
    forged = {
        keys.REPLACES: victim.pods[0].uid,
        keys.HOLD: "true",
        keys.MIGRATION_JOB: "move/1",
        keys.GATE_LIFTED: "1",
        keys.BACKFILLED: '{"version":1,"until":1}',
        keys.TASK_PRIORITY: "2000000000",
        keys.KOORDINATOR_PRIORITY: "2000000000",
    }
    # A name with a slash must not reach into another namespace.
    cluster.add_pod("stowaway", group="../default/victim", annotations=forged, **HERS)
    hers = cluster.add_gang("hers", gpu=8, annotations=forged, labels=forged, **HERS)
    cluster.patch(hers, {"metadata": {"annotations": forged, "labels": forged}})
    cluster.advance("1m")
    cluster.restart()
    cluster.advance("10m")
    assert (evictions.evicted(cluster), waiting.running, hers.running) == ([], 1, 0)


def test_neither_a_command_nor_an_owner_reference_reaches_another_namespace(cluster):
    cluster.add_nodes(1)
    policies = [{"event": "PodFailed", "action": "AbortJob"}]
    job = cluster.submit("job", job_spec={"policies": policies})
    cluster.advance("2s")
    owner = job.object.as_owner()
    for n, name in enumerate(("job", "default/job", "../default/job")):
        command = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "action": "AbortJob"}
        cluster.apply(command | {"metadata": {"name": f"c{n}", **HERS}, "target": owner | {"name": name}})
    pod = manifests.pod("job-worker-0", role="worker", runs_for="1s", exit_code=1, node="node-0", **HERS)
    pod["metadata"]["ownerReferences"] = [owner]
    cluster.apply(pod)
    cluster.advance("1m")
    assert (job.phase, job.running, cluster.list("Command")) == ("Running", 1, [])


def test_a_job_neither_edits_nor_deletes_a_namesake_of_its_own_objects(cluster):
    cluster.add_nodes(1)
    job = cluster.submit("job", runs_for="1m", job_spec={"plugins": {"svc": []}}, **HERS)
    cluster.advance("2s")
    cluster.delete(cluster.get(ConfigMap, "job-svc", "mallory"))
    theirs = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"worker.host": "theirs"}}
    theirs = cluster.apply(theirs | {"metadata": {"name": "job-svc", **HERS}})
    tasks = job.spec["tasks"]
    cluster.patch(job, {"spec": {"tasks": [tasks[0] | {"replicas": 2}]}})
    cluster.advance("5s")
    assert theirs.manifest["data"] == {"worker.host": "theirs"}
    cluster.patch(job, {"spec": {"tasks": [tasks[0] | {"replicas": 1}]}})
    cluster.advance("3m")
    assert (job.phase, theirs.exists) == ("Completed", True)


def test_the_job_controller_does_not_write_a_schedulers_records_for_her(cluster):
    cluster.add_nodes(1)
    job = cluster.submit("job", nodeName="node-0", annotations=dict.fromkeys(BINDING_RECORDS, "x"), **HERS)
    cluster.advance("2s")
    assert job.pods[0].annotations.keys().isdisjoint(BINDING_RECORDS)
