"""Who goes first and who gets how much: priority, drf, proportion, overcommit and backfill."""

import pytest

from pumice.api.keys import GPU
from tests.support import manifests


def flood(cluster, queue, pods=12):
    return cluster.add_gang(queue, pods, min_member=1, queue=queue, gpu=1)


def test_freed_room_goes_to_the_highest_priority_and_then_to_the_oldest(cluster):
    cluster.add_nodes(1, gpu=1)
    cluster.add_priority_class("high", 100)
    gangs = []
    for name, priority in [("running", None), ("older", None), ("newer", None), ("urgent", "high")]:
        gangs.append(cluster.add_gang(name, gpu=1, priority_class=priority, runs_for="10s"))
        cluster.advance(2)
    cluster.advance("1m")
    gangs.sort(key=lambda gang: gang.pods[0].status["startTime"])
    assert [gang.name for gang in gangs] == ["running", "urgent", "older", "newer"]


def test_a_group_without_a_class_has_the_global_default(cluster):
    cluster.add_nodes(1, gpu=1)
    cluster.add_priority_class("low", 5)
    cluster.add_priority_class("usual", 10, globalDefault=True)
    low, usual = cluster.add_gang("a", gpu=1, priority_class="low"), cluster.add_gang("b", gpu=1)
    cluster.advance(1)
    assert (low.bound, usual.bound) == (0, 1)


def test_within_a_gang_task_priority_goes_first_and_then_the_index(cluster):
    cluster.add_nodes(1, gpu=4)
    pods = [{}] * 11 + [{"annotations": {"volcano.sh/task-priority": "9"}}]
    gang = cluster.add_gang("g", pods, min_member=1, gpu=1)
    cluster.advance(1)
    assert {pod.name for pod in gang.pods if pod.node} == {"g-11", "g-0", "g-1", "g-2"}


def test_drf_evens_out_dominant_shares(cluster):
    cluster.add_nodes(1, cpu=9, memory="18Gi")
    memory = cluster.add_gang("memory", 9, min_member=1, cpu=1, memory="4Gi")
    cpu = cluster.add_gang("cpu", 9, min_member=1, cpu=3, memory="1Gi")
    cluster.advance(1)
    assert (memory.bound, cpu.bound) == (3, 2)


@pytest.mark.parametrize(
    ("a", "b", "b_wants", "shares"),
    [
        ({}, {}, 12, (6, 6)),
        ({"weight": 3}, {}, 12, (9, 3)),
        ({}, {}, 2, (10, 2)),
        ({"capability": {GPU: "2"}}, {}, 12, (2, 10)),
        ({}, {"guarantee": {"resource": {GPU: "8"}}}, 12, (4, 8)),
        ({}, {"guarantee": {"resource": {GPU: "8"}}}, 1, (4, 1)),
    ],
)
def test_queues_share_by_weight_demand_capability_and_guarantee(cluster, a, b, b_wants, shares):
    cluster.add_nodes(3, gpu=4)
    cluster.add_queue("a", **a)
    cluster.add_queue("b", **b)
    gangs = flood(cluster, "a"), flood(cluster, "b", b_wants)
    cluster.advance(1)
    assert tuple(gang.bound for gang in gangs) == shares


def test_shares_that_do_not_divide_leave_no_gpu_idle(cluster):
    cluster.add_nodes(1, gpu=8)
    gangs = [flood(cluster, cluster.add_queue(name).name) for name in "abc"]
    cluster.advance(1)
    assert sorted(gang.bound for gang in gangs) == [2, 3, 3]


@pytest.mark.parametrize(
    "gang",
    [
        {"pods": 2, "gpu": 4},
        {
            "pods": [{"role": "ps"}, {"role": "worker", "gpu": 8}],
            "min_member": 1,
            "group_spec": {"minTaskMember": {"worker": 1}},
        },
    ],
)
def test_gangs_larger_than_their_queues_shares_take_turns(cluster, gang):
    cluster.add_nodes(1, gpu=8)
    gangs = [cluster.add_gang(q, queue=cluster.add_queue(q).name, runs_for="10s", **gang) for q in "ab"]
    cluster.advance(25)
    assert [gang.phase for gang in gangs] == ["Completed", "Completed"]


def test_a_group_without_min_resources_is_held_to_the_capability_and_names_it(cluster):
    cluster.add_nodes(1)
    cluster.add_queue("team", capability={"cpu": "10"})
    cluster.add_gang("running", cpu=9, queue="team")
    cluster.advance(1)
    gang = cluster.add_gang("late", cpu=10, queue="team")
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "QuotaExceeded")
    assert (
        gang.waiting_on == 'Queue "team" has a capability of 10 cpu; 9 cpu is in use, and this needs 10 cpu.'
    )
    cluster.add_queue("team", capability={"cpu": "19"})
    cluster.advance()
    assert gang.bound == 1


def test_a_spare_pod_that_a_capability_holds_does_not_blame_its_neighbour(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("default", capability={GPU: "1"})
    gang = cluster.add_gang("g", [{}, {"nodeSelector": {"no": "where"}}, {"gpu": 2}], min_member=1)
    cluster.advance(5)
    assert "didn't match Pod's node affinity/selector" in gang.pods[1].waiting_on
    assert "has a capability of 1 nvidia.com/gpu" in gang.pods[2].waiting_on


def test_a_job_beyond_the_capability_gets_no_pods_until_there_is_quota(cluster):
    cluster.add_nodes(1)
    cluster.add_queue("team", capability={"cpu": "4"})
    cluster.submit("first", 3, queue="team", runs_for="20s")
    cluster.advance(1)
    job = cluster.submit("second", 2, queue="team")
    cluster.advance(5)
    assert (job.pods, job.group.phase) == ([], "Pending")
    assert job.group.object.condition("Unschedulable").reason == "QuotaExceeded"
    cluster.advance(16)
    assert job.running == 2


def test_overcommit_admits_a_fifth_more_than_the_cluster_holds(cluster):
    cluster.add_nodes(1, cpu=10)
    cluster.add_queue("other")  # One queue alone is admitted no more than the cluster.
    jobs = []
    for index in range(8):
        jobs.append(cluster.submit(f"job{index}", cpu=2, queue="other" if index % 2 else "default"))
        cluster.advance(2)
    assert [job.group.phase for job in jobs] == ["Running"] * 5 + ["Inqueue"] + ["Pending"] * 2
    assert "overcommit-factor 1.2" in jobs[-1].group.object.condition("Unschedulable").message


def test_an_admitted_group_without_pods_holds_its_claim_until_it_is_deleted(cluster):
    cluster.add_nodes(1, cpu=10)
    empty = cluster.apply(manifests.pod_group("empty", 2, minResources={"cpu": "10"}))
    cluster.advance(5)
    job = cluster.submit("job", cpu=5)
    cluster.advance(5)
    assert (empty.phase, empty.events, job.pods) == ("Inqueue", [], [])
    cluster.delete(empty)
    cluster.advance(1)
    assert job.running == 1


def test_backfill_places_pods_that_request_nothing_in_a_full_queue_and_node(cluster):
    cluster.add_nodes(1, cpu=2)
    cluster.add_queue("default", capability={"cpu": "2"})
    full, idle = cluster.add_gang("full", 2), cluster.add_gang("idle", 3, cpu=None)
    cluster.advance(1)
    assert (full.bound, idle.bound) == (2, 3)


def test_backfill_does_not_start_part_of_a_gang(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", [{"cpu": None}, {"gpu": 1}])
    cluster.advance(5)
    assert gang.bound == 0
    cluster.add_nodes(1, gpu=1)
    cluster.advance()
    assert gang.bound == 2


def test_a_group_that_ran_and_is_empty_claims_nothing_after_a_restart_either(cluster):
    cluster.add_nodes(1, cpu=10)
    done = cluster.add_gang("done", cpu=10, group_spec={"minResources": {"cpu": "10"}})
    cluster.advance(5)
    cluster.delete(done.pods[0])
    cluster.advance(5)
    cluster.restart()
    job = cluster.submit("job", cpu=5)
    cluster.advance(5)
    assert job.running == 1


def test_gangs_whose_pods_come_before_their_admission_take_turns_too(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("a")
    cluster.add_queue("b")
    cluster.advance(1)
    options = {"gpu": 5, "runs_for": "10s", "group_spec": {"minResources": {"cpu": "1"}}}
    gangs = [cluster.add_gang(queue, queue=queue, **options) for queue in "ab"]
    cluster.advance(25)
    assert [gang.phase for gang in gangs] == ["Completed", "Completed"]
