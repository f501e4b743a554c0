"""What the scheduler writes on pods, PodGroups and Queues, and that it then falls silent."""

import random

import pytest

from pumice.api.effects import Bind, Patch
from pumice.api.keys import GPU
from pumice.scheduler.config import PRESETS
from tests.support import manifests
from tests.support.cluster import Cluster


def conditions(group):
    return {found["type"]: found["status"] for found in group.status.get("conditions", ())}


def test_a_group_goes_from_pending_to_completed(cluster):
    node = cluster.add_node("n", cpu=1, unschedulable=True)
    gang = cluster.add_gang("g", 2, runs_for="30s", group_spec={"minResources": {"cpu": "2"}})
    cluster.advance(5)
    assert (gang.phase, conditions(gang)) == ("Pending", {"Unschedulable": "True"})
    cluster.add_node("n", cpu=2, unschedulable=True)
    cluster.advance(5)
    assert (gang.phase, conditions(gang)) == ("Inqueue", {"Unschedulable": "True"})
    assert gang.object.condition("Unschedulable").reason == "NotEnoughResources"
    cluster.patch(node, {"spec": {"unschedulable": False}})
    cluster.advance(5)
    assert (gang.phase, conditions(gang)) == ("Running", {"Scheduled": "True", "Unschedulable": "False"})
    assert gang.status["running"] == 2
    cluster.advance(30)
    assert (gang.phase, gang.status["succeeded"], gang.status.get("running", 0)) == ("Completed", 2, 0)
    assert gang.reasons == ["Unschedulable", "Unschedulable", "Scheduled"]


def test_an_empty_group_is_not_completed(cluster):
    group = cluster.apply(manifests.pod_group("empty", 0))
    cluster.advance(5)
    assert group.phase == "Inqueue"


def test_a_group_whose_waiting_pods_are_deleted_is_no_longer_unschedulable(cluster):
    gang = cluster.add_gang("g")
    cluster.advance(5)
    assert conditions(gang) == {"Unschedulable": "True"}
    cluster.delete(gang.pods[0])
    cluster.advance(5)
    assert conditions(gang) == {"Unschedulable": "False"}


def test_a_queue_shows_what_it_and_its_descendants_have_allocated(cluster):
    cluster.add_nodes(1, gpu=8)
    team = cluster.add_queue("team")
    cluster.add_gang("g", 2, queue="team", gpu=2, memory="1Gi", runs_for="30s")
    cluster.add_gang("waits", queue="team", gpu=5, nodeSelector={"no": "where"})
    cluster.add_gang("other")
    cluster.advance(5)
    assert team.status["allocated"] == {"cpu": "2", "memory": "2Gi", GPU: "4", "pods": "2"}
    assert cluster.get("Queue", "root").status["allocated"]["cpu"] == "3"
    cluster.advance(30)
    assert team.status["allocated"] == {"cpu": "0", "memory": "0"}


def test_a_waiting_pod_gets_kube_schedulers_sentence_once(cluster):
    cluster.add_nodes(1, gpu=8, unschedulable=True)
    cluster.add_nodes(2, gpu=8, taints=["team=a"])
    cluster.add_nodes(3, cpu=1)
    pod = cluster.add_gang("g", cpu=2, gpu=1).pods[0]
    cluster.advance("5m")
    sentence = (
        "0/6 nodes are available: 1 node(s) were unschedulable, 2 node(s) had untolerated taint(s), "
        "3 Insufficient cpu, 3 Insufficient nvidia.com/gpu."
    )
    assert (pod.waiting_reason, pod.waiting_on) == ("Unschedulable", sentence)
    assert [(e.reason, e.message, e.warning) for e in pod.events] == [("FailedScheduling", sentence, True)]


def test_every_pod_of_a_gang_that_lacks_nodes_is_unschedulable(cluster):
    cluster.add_nodes(2, gpu=3)
    gang = cluster.add_gang("g", 3, gpu=2)
    cluster.advance(5)
    for pod in gang.pods:
        assert pod.waiting_reason == "Unschedulable"
        assert "0/2 nodes are available: 2 Insufficient nvidia.com/gpu." in pod.waiting_on
        assert "3 must start together, and there is room for 2" in pod.waiting_on


def test_a_pod_names_its_missing_group_then_its_missing_queue_and_then_runs(cluster):
    cluster.add_nodes(1)
    pod = cluster.add_pod("p", group="g")
    cluster.advance(5)
    assert (pod.waiting_reason, pod.waiting_on) == ("PodGroupNotFound", 'PodGroup "g" does not exist.')
    group = cluster.apply(manifests.pod_group("g", 1, queue="team"))
    cluster.advance(5)
    assert (pod.waiting_reason, pod.waiting_on) == ("QueueNotFound", 'Queue "team" does not exist.')
    assert group.object.condition("Unschedulable").reason == "QueueNotFound"
    cluster.add_queue("team")
    cluster.advance()
    assert pod.node == "node-0"


def test_without_the_controllers_a_plain_pod_says_what_it_lacks():
    cluster = Cluster(components=("scheduler",))
    cluster.add_nodes(1)
    pod = cluster.add_pod("p")
    cluster.advance(5)
    assert "has no scheduling.k8s.io/group-name annotation" in pod.waiting_on


def test_a_closed_queue_starts_nothing_new():
    cluster = Cluster(components=("scheduler",))
    cluster.add_nodes(1)
    cluster.patch(cluster.add_queue("team"), {"status": {"state": "Closed"}})
    gang = cluster.add_gang("g", queue="team")
    cluster.advance(5)
    assert (gang.phase, gang.waiting_reason) == ("Pending", "QueueClosed")


@pytest.mark.parametrize("restart", [False, True])
def test_while_one_job_runs_and_others_wait_nothing_is_written(cluster, restart):
    cluster.add_nodes(2, gpu=8)
    running = cluster.submit("running", 2, gpu=7)
    cluster.advance(1)
    admitted, refused = cluster.submit("admitted", gpu=2), cluster.submit("refused", 2, gpu=8)
    cluster.advance(10)
    assert [job.group.phase for job in (running, admitted, refused)] == ["Running", "Inqueue", "Pending"]
    before = len(cluster.writes)
    if restart:
        cluster.restart()
    cluster.advance("10m")
    assert cluster.writes[before:] == []


def test_deleted_work_leaves_nothing_on_the_books(cluster):
    cluster.add_nodes(2, gpu=1)
    jobs = [cluster.submit("runs", 2, gpu=1), cluster.submit("waits", 2, gpu=1), cluster.add_pod("plain")]
    cluster.advance(5)
    for job in jobs:
        cluster.delete(job)
    cluster.advance("2m")
    state = cluster.scheduler.state
    assert (state.tasks, state.gangs, state.nodes.total_used, state.claims.unmet) == ({}, {}, {}, {})
    assert cluster.simulation.due() is None


def test_nothing_is_retried_for_a_job_that_has_finished(cluster):
    cluster.add_nodes(1)
    job = cluster.submit("done", runs_for="10s")
    cluster.advance("1m")
    assert (job.phase, len(job.pods)) == ("Completed", 1)
    assert cluster.scheduler.due() is None


@pytest.mark.parametrize("config", [None, PRESETS["gpu-cluster"].read_text()], ids=["default", "gpu-cluster"])
def test_without_reports_the_same_pods_are_bound_at_the_same_times(config):
    def run(reports):
        cluster, dice = Cluster(config, reports=reports), random.Random(1)
        cluster.add_nodes(3, gpu=8)
        for i in range(20):
            cluster.submit(f"j{i}", dice.randint(1, 3), gpu=dice.choice((2, 8)), runs_for=f"{200 + 7 * i}s")
            cluster.advance(10)
        cluster.advance("2h")
        binds = [(w.time, w.effect.pod.name, w.effect.node) for w in cluster.writes if type(w.effect) is Bind]
        return binds, {write.component.partition("/")[2] for write in cluster.writes}

    (binds, writers), (same, fewer) = run(True), run(False)
    assert binds == same and len(binds) > 20
    assert "queues" in writers and not fewer & {"pods", "queues"}


def test_without_reports_a_job_still_hears_that_its_gang_is_broken():
    cluster = Cluster(reports=False)
    node = cluster.add_node("n")
    job = cluster.submit("j", 2, job_spec={"policies": [{"event": "Unknown", "action": "AbortJob"}]})
    cluster.advance(5)
    cluster.patch(node, {"spec": {"unschedulable": True}})
    cluster.delete(job.pods[0], grace=0)
    cluster.advance(10)
    assert job.phase == "Aborted"


def test_a_new_cause_is_a_new_event_on_the_pod(cluster):
    cluster.add_nodes(1)
    pod = cluster.add_gang("g", gpu=1).pods[0]
    cluster.advance(5)
    cluster.patch(cluster.get("Node", "node-0"), {"spec": {"unschedulable": True}})
    cluster.advance(5)
    assert [(e.reason, e.message) for e in pod.events] == [
        ("FailedScheduling", "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."),
        ("FailedScheduling", "0/1 nodes are available: 1 node(s) were unschedulable."),
    ]


def test_a_gang_that_only_awaits_its_turn_gets_no_interim_status(cluster):
    cluster.add_nodes(4, cpu=100)
    cluster.advance(5)
    gangs = [cluster.add_gang(f"g{number}", 50, cpu=1) for number in range(6)]  # More than one cycle places.
    cluster.advance(5)
    patches = [
        w.effect for w in cluster.writes if w.component.endswith("/groups") and type(w.effect) is Patch
    ]
    assert {patch.body["status"]["phase"] for patch in patches} == {g.phase for g in gangs} == {"Running"}


def test_pods_that_join_a_waiting_group_are_told_as_soon_as_any(cluster):
    cluster.add_nodes(1)
    group = cluster.apply(manifests.pod_group("g", 1, minResources={"nvidia.com/gpu": "1"}))
    cluster.advance(10)
    assert group.object.condition("Unschedulable")
    pods = [cluster.add_pod(f"p{number}", group="g", gpu=1) for number in range(600)]
    cluster.advance(5)
    assert {tuple(event.reason for event in pod.events) for pod in pods} == {("FailedScheduling",)}
