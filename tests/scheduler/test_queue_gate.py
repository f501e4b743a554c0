import pytest

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.simulator.faults import Faults

GATED = {"annotations": {keys.QUEUE_GATE: "true"}, "schedulingGates": [{"name": keys.QUEUE_GATE}]}
NOWHERE = {"nodeSelector": {"pool": "to-be-scaled-up"}}


def gates(owner):
    return [[gate["name"] for gate in pod.spec.get("schedulingGates", ())] for pod in owner.pods]


def gated(owner):
    return sum(keys.QUEUE_GATE in names for names in gates(owner))


@pytest.fixture(autouse=True)
def team(cluster):
    cluster.add_nodes(4, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: 16})


def test_a_jobs_pods_stay_gated_until_its_minimum_has_room_and_it_says_why(cluster):
    cluster.add_gang("first", 1, gpu=8, queue="team", runs_for="1m")
    cluster.advance("1s")
    job = cluster.submit("job", 2, gpu=8, queue="team", annotations=GATED["annotations"])
    cluster.advance("30s")
    assert gated(job) == 2
    assert job.waiting_reason == "SchedulingGated"
    state = job.status["state"]
    assert state["reason"] == job.group.object.condition("Unschedulable").reason == "QuotaExceeded"
    assert "capability of 16 nvidia.com/gpu; 8 nvidia.com/gpu is in use" in state["message"]
    assert keys.QUEUE_GATE in state["message"]
    cluster.advance("35s")
    assert (gated(job), job.running) == (0, 2)


def test_room_that_was_given_to_one_gang_is_not_given_to_another_even_after_a_restart(cluster):
    first = cluster.add_gang("a", 2, gpu=8, queue="team", **GATED, **NOWHERE)
    second = cluster.add_gang("b", 2, gpu=8, queue="team", **GATED)
    cluster.advance("5s")
    assert (gated(first), gated(second)) == (0, 2)
    cluster.restart()
    cluster.advance("2m")
    assert gated(second) == 2
    for pod in first.pods:
        cluster.delete(pod)
    cluster.advance("2s")
    assert second.running == 2


def test_a_gang_that_a_crash_left_half_through_is_finished_first(cluster):
    cluster.add_priority_class("high", 10)
    half = cluster.add_gang("half", 2, gpu=8, queue="team", **GATED)
    cluster.refuse(lambda r: 403 if isinstance(r, Patch) and r.target.name == "half-1" else None)
    cluster.advance("5s")
    assert gated(half) == 1
    assert "Cannot lift the gate" in half.pods[1].events[0].message
    cluster.stop()
    cluster.refuse(None)
    other = cluster.add_gang("other", 1, gpu=8, queue="team", priority_class="high", **GATED)
    cluster.start()
    cluster.advance("5s")
    assert (half.running, gated(other)) == (2, 1)


def test_pods_beyond_the_minimum_pass_one_by_one(cluster):
    job = cluster.submit("job", 4, min_available=1, gpu=8, queue="team", annotations=GATED["annotations"])
    cluster.advance("10s")
    assert (job.running, gated(job)) == (2, 2)
    assert keys.QUEUE_GATE in job.status["state"]["message"]


def test_other_gates_stay_and_their_pods_take_no_quota(cluster):
    options = {"annotations": GATED["annotations"], "schedulingGates": [{"name": "example.com/data"}]}
    job = cluster.submit("job", 2, gpu=8, queue="team", **options)
    cluster.advance("1s")
    other = cluster.add_gang("other", 2, gpu=8, queue="team", runs_for="10s", **GATED)
    cluster.advance("5s")
    assert other.running == 2
    cluster.advance("1m")
    assert gates(job) == [["example.com/data", keys.QUEUE_GATE]] * 2
    for pod in job.pods:
        cluster.patch(pod, {"spec": {"schedulingGates": GATED["schedulingGates"]}})
    cluster.advance("2s")
    assert job.running == 2


@pytest.mark.parametrize("seed", range(12))
def test_under_faults_exactly_the_quota_is_let_through_and_in_whole_gangs(cluster, seed):
    gangs = [cluster.add_gang(f"g{index}", 4, gpu=2, queue="team", **GATED, **NOWHERE) for index in range(5)]
    cluster.inject(Faults(seed, watch_lag=2, server_errors=0.2, lost_replies=0.2, crashes=0.1))
    cluster.advance("2m")
    cluster.inject()
    cluster.advance("2m")
    assert sorted(map(gated, gangs)) == [0, 0, 4, 4, 4]
