"""Why a pod waits: kube-scheduler's sentence first, then every other cause, on pod, PodGroup and Job."""

import pytest

from tests.support import manifests
from tests.support.storage import mounts

NO_GPU = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."
NO_NODES = "no nodes available to schedule pods."
TWO_GPUS = {"nvidia.com/gpu": "2"}
SUB_GROUPS = {"subGroupPolicy": [{"name": "racks", "subGroupSize": 3, "matchLabelKeys": ["rack"]}]}


def on_group(group):
    found = group.object.condition("Unschedulable")
    return (found.reason, found.message) if found and found.status == "True" else None


def on_job(job):
    return job.status["state"].get("reason", ""), job.status["state"].get("message", "")


def closed(cluster, **options):
    cluster.add_gang("keeps-it-closing", 0, queue="team")
    cluster.patch(cluster.add_queue("team"), {"status": {"state": "Closed"}})
    return cluster.add_gang("g", queue="team", gpu=2, **options)


def capped(cluster, **options):
    cluster.add_queue("team", capability={"nvidia.com/gpu": "1"})
    return cluster.add_gang("g", queue="team", gpu=2, **options)


OTHER_CAUSES = {
    "missing queue": (
        lambda c: c.add_gang("g", queue="gone", gpu=2),
        "QueueNotFound",
        '"gone" does not exist',
    ),
    "closed queue": (closed, "QueueClosed", 'Queue "team" is Clos'),
    "quota": (capped, "QuotaExceeded", 'Queue "team" has a capability of 1 nvidia.com/gpu'),
    "quota behind overcommit": (
        lambda c: capped(c, group_spec={"minResources": TWO_GPUS}),
        "QuotaExceeded",
        "capability of 1 nvidia.com/gpu; 0 nvidia.com/gpu is admitted, and this needs 2 nvidia.com/gpu",
    ),
    "not admitted": (
        lambda c: c.add_gang("g", gpu=2, group_spec={"minResources": TWO_GPUS}),
        "Unschedulable",
        "Not admitted: it needs 2 nvidia.com/gpu",
    ),
    "too few": (
        lambda c: c.add_gang("g", min_member=3, gpu=2),
        "NotEnoughTasks",
        "1 usable pod, and needs 3",
    ),
    "too few and not admitted": (
        lambda c: c.add_gang("g", min_member=3, gpu=2, group_spec={"minResources": TWO_GPUS}),
        "NotEnoughTasks",
        "Not admitted",
    ),
    "short sub-group": (
        lambda c: c.add_gang("g", min_member=0, gpu=2, labels={"rack": "a"}, group_spec=SUB_GROUPS),
        "NotEnoughTasks",
        "needs 3 (subGroupSize)",
    ),
    "no group": (lambda c: c.add_pod("p", group="g", gpu=2), "PodGroupNotFound", '"g" does not exist'),
    "unsupported pod": (
        lambda c: c.add_gang("g", gpu=2, extra={"huawei.com/Ascend310P-memory": 1024}),
        "Unsupported",
        "uses Ascend vNPUs",
    ),
}


@pytest.mark.parametrize(("nodes", "sentence"), [(2, NO_GPU), (0, NO_NODES)])
@pytest.mark.parametrize("cause", OTHER_CAUSES)
def test_the_sentence_comes_first_whatever_else_blocks_and_is_written_once(cluster, cause, nodes, sentence):
    make, reason, words = OTHER_CAUSES[cause]
    cluster.add_nodes(nodes, extra={"huawei.com/Ascend310P-memory": 1024})
    pod = make(cluster).pods[0]
    cluster.advance(5)
    assert pod.waiting_on.startswith(f"{sentence} ")
    assert (pod.waiting_reason, pod.waiting_on.count(words)) == (reason, 1)
    assert [(e.reason, e.message, e.warning) for e in pod.events] == [
        ("FailedScheduling", pod.waiting_on, True)
    ]
    if pod.group:
        assert on_group(pod.group) == (reason.replace("Unschedulable", "NotEnoughResources"), pod.waiting_on)
    before = len(cluster.writes)
    cluster.advance("3m")
    cluster.restart()
    cluster.advance("3m")
    assert cluster.writes[before:] == []


def test_all_causes_are_named_at_once(cluster):
    cluster.add_nodes(2)
    gang = closed(cluster, min_member=2, group_spec={"minResources": TWO_GPUS})
    cluster.add_queue("team", capability={"nvidia.com/gpu": "1"})
    cluster.advance(5)
    assert gang.waiting_reason == "QueueClosed"
    for words in (NO_GPU, '"team" is Clos', "needs 2 (minMember)", "capability of 1 nvidia.com/gpu"):
        assert words in gang.waiting_on


def test_a_gang_over_its_quota_hears_that_it_would_not_fit_either(cluster):
    cluster.add_nodes(2, gpu=2)
    gang = capped(cluster, pods=3)
    cluster.advance(5)
    for pod in gang.pods:
        assert pod.waiting_reason == "QuotaExceeded"
        assert NO_GPU in pod.waiting_on
        assert "room for 2" in pod.waiting_on


def test_pods_beyond_the_minimum_each_get_their_own_cause(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("team", capability={"nvidia.com/gpu": "1"})
    gang = cluster.add_gang(
        "g", [{}, {"gpu": 2}, {"nodeSelector": {"no": "where"}}], min_member=1, queue="team"
    )
    cluster.advance(5)
    _, over, misfit = gang.pods
    assert (over.waiting_reason, misfit.waiting_reason) == ("QuotaExceeded", "Unschedulable")
    assert over.waiting_on.startswith('Queue "team" has a capability')
    assert (
        misfit.waiting_on == "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
    )


def test_a_missing_claim_asks_for_no_nodes_for_any_of_its_gang(cluster):
    cluster.add_nodes(2)
    gang = cluster.add_gang("g", [{"gpu": 1}, {}, {"volumes": mounts("data")}])
    cluster.advance(5)
    missing = '0/2 nodes are available: persistentvolumeclaim "data" not found.'
    assert [pod.waiting_reason for pod in gang.pods] == ["Unresolvable"] * 3
    openings = (NO_GPU, f'This pod fits, but pod "g-2" does not: {missing}', missing)
    for pod, opening in zip(gang.pods, openings, strict=True):
        assert pod.waiting_on.startswith(opening)
        assert missing in pod.waiting_on
    assert on_group(gang) == ("Unresolvable", gang.pods[2].waiting_on)


def test_a_spare_pods_missing_claim_does_not_hide_that_nodes_are_lacking(cluster):
    cluster.add_nodes(2)
    gang = cluster.add_gang("g", [{"volumes": mounts("data")}, {"gpu": 1}], min_member=1)
    cluster.advance(5)
    assert [pod.waiting_reason for pod in gang.pods] == ["Unresolvable", "Unschedulable"]


def test_a_gated_pod_is_left_alone_and_its_siblings_name_the_gate(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", [{}, {"schedulingGates": [{"name": "example.com/data"}]}])
    cluster.advance(5)
    free, gated = gang.pods
    assert free.waiting_on.endswith('Pod "g-1" waits: it is gated by example.com/data.')
    assert (free.waiting_reason, gated.events) == ("NotEnoughTasks", [])
    cluster.patch(gated, {"spec": {"schedulingGates": None}})
    cluster.advance(5)
    assert (gang.running, on_group(gang)) == (2, None)


def test_a_job_without_pods_names_the_capability_behind_overcommit(cluster):
    cluster.add_nodes(2)
    cluster.add_queue("team", capability={"nvidia.com/gpu": "1"})
    job = cluster.submit("j", 2, gpu=1, queue="team")
    cluster.advance(10)
    reason, message = on_job(job)
    assert (reason, message) == on_group(job.group)
    assert reason == "QuotaExceeded"
    assert "Not admitted" in message
    assert "usable" not in message


@pytest.mark.parametrize("min_available", [1, 2])
def test_a_running_job_says_why_a_replacement_waits(cluster, min_available):
    nodes = cluster.add_nodes(2, gpu=1)
    job = cluster.submit("j", 2, gpu=1, min_available=min_available)
    cluster.advance(10)
    cluster.patch(nodes[1], {"spec": {"unschedulable": True}})
    cluster.delete(nodes[1].pods[0], grace=0)
    cluster.advance(10)
    assert job.waiting_on.startswith(
        "0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) were un"
    )
    assert on_job(job) == on_group(job.group) == ("NotEnoughResources", job.waiting_on)
    cluster.advance("3m")
    before = len(cluster.writes)
    cluster.restart()
    cluster.advance("3m")
    assert cluster.writes[before:] == []
    cluster.patch(nodes[1], {"spec": {"unschedulable": False}})
    cluster.advance(10)
    assert (job.running, on_job(job), on_group(job.group)) == (2, ("", ""), None)


def test_room_that_is_held_for_another_gang_is_named(cluster):
    cluster.add_nodes(2, gpu=1)
    old = cluster.add_pod("old", node="node-0", gpu=1, schedulerName="other", stops_after="25s")
    cluster.advance(1)
    cluster.delete(old)
    first = cluster.add_gang("first", 2, gpu=1)
    cluster.advance(1)
    second = cluster.add_gang("second", gpu=1)
    cluster.advance(5)
    assert first.waiting_on.endswith("Room is held for it while terminating pods leave.")
    assert second.waiting_on.startswith(
        "0/2 nodes are available: 1 Insufficient nvidia.com/gpu, 1 node(s) were held for another gang."
    )


def test_pods_that_come_and_go_cause_no_writes_on_those_that_wait(cluster):
    cluster.add_nodes(2, cpu=8)
    cluster.add_queue("team", capability={"cpu": "4"})
    waiting = [
        cluster.submit("waits-for-admission", 4, cpu=8),
        cluster.add_gang("waits-for-quota", cpu=5, queue="team"),
        cluster.add_gang("waits-for-nodes", cpu=20),
    ]
    cluster.advance(10)
    assert all(on_group(each.group or each) for each in waiting)
    before = len(cluster.writes)
    for n in range(8):
        cluster.submit(f"brief-{n}", queue="team", runs_for=f"{20 + 7 * n}s")
        cluster.advance(25)
        if n == 4:
            cluster.restart()
    assert cluster.writes[before:]
    assert [write for write in cluster.writes[before:] if "waits-for" in repr(write.effect)] == []


def test_nodes_that_keep_changing_do_not_put_the_reason_off(cluster):
    group = cluster.apply(manifests.pod_group("g", 2))
    cluster.add_pod("p", group="g")
    for _ in range(5):
        cluster.add_nodes(1)
        cluster.advance(1)
    assert group.waiting_reason == "NotEnoughTasks"


def test_members_that_keep_coming_and_going_do_not_put_the_reason_off(cluster):
    pod = cluster.add_gang("g", min_member=3).pods[0]
    for number in range(3):
        passing = cluster.add_pod(f"passing-{number}", group="g")
        cluster.advance(2)
        cluster.delete(passing, grace=0)
        cluster.advance(2)
    assert pod.waiting_reason == "NotEnoughTasks"
    assert pod.events[0].reason == "FailedScheduling"
