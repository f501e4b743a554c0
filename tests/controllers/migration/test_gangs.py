import pytest

from pumice.api import keys
from pumice.api.eviction_counts import read_counts
from tests.support.manifests import reservation
from tests.support.moves import budget, evicted, migration, training

RESTART = [{"event": "PodEvicted", "action": "RestartJob"}]


def move(cluster, seconds=20, **spec):
    job = cluster.apply(migration("train-worker-0", **spec))
    cluster.advance(seconds)
    return job


@pytest.mark.parametrize(
    ("options", "moved"),
    [
        ({"min_available": 2}, 1),
        ({"min_available": 2, "wish": "gang"}, 1),
        ({"wish": "member"}, 1),
        ({"wish": "gang"}, 3),
        ({"wish": "gang", "policies": RESTART}, 3),
        ({"wish": "member", "policies": [{"event": "PodEvicted", "action": "RestartPod"}]}, 1),
    ],
)
def test_a_member_moves_alone_where_that_harms_nothing_and_else_with_its_gang(cluster, options, moved):
    gang = training(cluster, **options)
    before = {pod.name: (pod.uid, pod.node) for pod in gang.pods}
    job = move(cluster)
    assert (job.phase, gang.running, gang.status.get("retryCount", 0)) == ("Succeeded", 3, 0)
    new = [pod for pod in gang.pods if pod.uid != before[pod.name][0]]
    assert len(new) == len(evicted(cluster)) == moved
    for pod in new:
        assert pod.node != before[pod.name][1] and job.uid in pod.annotations[keys.RESERVATION_ALLOCATED]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, "would fall below its minimum"),
        ({"wish": "member", "policies": RESTART}, "would act on more than"),
        ({"min_available": 1, "policies": RESTART}, "would act on more than"),
        ({"wish": "gang", "policies": [{"event": "*", "action": "AbortJob"}]}, "would end Job"),
        ({"wish": "gang", "annotations": {keys.PREEMPTABLE: "false"}}, keys.PREEMPTABLE),
        ({"wish": "yes"}, 'must be "member" or "gang"'),
    ],
)
def test_a_member_that_may_not_move_fails_the_job_with_the_reason(cluster, options, why):
    training(cluster, **options)
    job = move(cluster, arbitrated=True)
    assert (job.phase, job.status["reason"], evicted(cluster)) == ("Failed", "ForbiddenMigratePod", [])
    assert why in job.status["message"]


def test_no_member_is_touched_and_no_room_is_held_unless_all_fit(cluster):
    training(cluster, wish="gang", nodes=5)
    job = move(cluster)
    assert [kept.phase for kept in cluster.list("Reservation")] == ["Pending"] * 3
    assert (job.status["reason"], evicted(cluster)) == ("Unschedulable", [])


def test_room_for_the_named_pod_alone_does_not_start_the_gangs_eviction(cluster):
    training(cluster, wish="gang", nodes=4, labels={"app": "train"})
    owners = [{"labelSelector": {"matchLabels": {"app": "train"}}}]
    kept = cluster.apply(reservation("kept", gpu=8, owners=owners))
    job = move(cluster, reservationOptions={"reservationRef": {"name": "kept"}})
    assert (kept.phase, job.status["reason"], evicted(cluster)) == ("Available", "Unschedulable", [])


def test_a_reservation_on_a_peers_own_node_stops_the_whole_gang(cluster):
    training(cluster, wish="gang")
    node = cluster.get("Pod", "train-worker-2").node
    cluster.add_node(node, gpu=32)
    pinned = {"template": {"spec": {"template": {"spec": {"nodeName": node}}}}}
    job = move(cluster, reservationOptions=pinned)
    assert (job.phase, evicted(cluster), cluster.list("Reservation")) == ("Failed", [], [])
    assert job.status["message"].endswith("on the same node as the Pod")


def test_a_budget_must_admit_the_whole_gang(cluster):
    training(cluster, wish="gang", labels={"app": "train"})
    guard = cluster.apply(budget(2, app="train"))
    job = move(cluster)
    assert (job.phase, evicted(cluster)) == ("Running", [])
    assert job.status["message"].endswith("allows 2, and this job needs 3.")
    cluster.patch(guard, {"status": {"disruptionsAllowed": 3}})
    cluster.advance(20)
    assert job.phase == "Succeeded"


@pytest.mark.parametrize("policies", [[], RESTART])
def test_a_gang_that_fills_its_queue_moves_and_no_rival_takes_its_place(cluster, policies):
    cluster.add_queue("team", capability={keys.GPU: 24})
    gang = training(cluster, wish="gang", policies=policies, queue="team", nodes=7)
    rival = cluster.submit("rival", gpu=8, queue="team")
    job = move(cluster, 60)
    assert (job.phase, gang.running, rival.running) == ("Succeeded", 3, 0)


def test_a_gang_waits_for_the_cooldown_of_a_peer(cluster):
    training(cluster, wish="gang")
    peer = cluster.get("Pod", "train-worker-1")
    cluster.patch(peer, {"metadata": {"annotations": {keys.COOLDOWN_TIME: "1m"}}})
    job = move(cluster, 50)
    assert (job.status.get("reason"), evicted(cluster)) == ("WaitForCooldown", [])
    cluster.advance(30)
    assert job.phase == "Succeeded"


def test_a_cap_that_is_reached_while_a_job_waits_spares_the_gang(cluster):
    gang = training(cluster, wish="gang", labels={"app": "train"})
    cluster.patch(gang, {"metadata": {"annotations": {keys.MAX_COOLDOWN_TIMES: "2"}}})
    assert move(cluster).phase == "Succeeded"
    guard = cluster.apply(budget(0, app="train"))
    again = move(cluster, name="again")
    assert again.phase == "Running"
    cluster.patch(gang, {"metadata": {"annotations": {keys.MAX_COOLDOWN_TIMES: "1"}}})
    cluster.patch(guard, {"status": {"disruptionsAllowed": 3}})
    cluster.advance(20)
    assert (again.phase, len(evicted(cluster))) == ("Failed", 3)
    assert keys.MAX_COOLDOWN_TIMES in again.status["message"]


def test_cooldown_makes_a_job_wait_and_the_eviction_cap_fails_the_next(cluster):
    limits = {keys.COOLDOWN_TIME: "1m", keys.MAX_COOLDOWN_TIMES: "1"}
    gang = training(cluster, wish="gang", policies=RESTART, annotations=limits)
    job = move(cluster, 50)
    assert (job.status["reason"], evicted(cluster)) == ("WaitForCooldown", [])
    cluster.advance(30)
    assert job.phase == "Succeeded"
    assert [count.evictions for count in read_counts(gang.object).values()] == [1, 1, 1]
    again = move(cluster, name="again")
    assert (again.phase, len(evicted(cluster))) == ("Failed", 3)
    assert keys.MAX_COOLDOWN_TIMES in again.status["message"]


def test_no_member_takes_the_node_that_the_named_pod_is_to_leave(cluster):
    cluster.add_nodes(2, gpu=8)
    members = [{"node": "node-0"}, {"node": "node-1"}]
    cluster.add_gang("pair", members, gpu=4, annotations={keys.MIGRATE: "gang"})
    cluster.advance(2)
    job = cluster.apply(migration("pair-0", arbitrated=True))
    cluster.advance(10)
    assert (job.status["reason"], evicted(cluster)) == ("Unschedulable", [])
    cluster.add_nodes(1, gpu=4)
    cluster.advance(10)
    assert sorted(kept.status["nodeName"] for kept in cluster.list("Reservation")) == ["node-1", "node-2"]
    assert len(evicted(cluster)) == 2
