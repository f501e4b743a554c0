"""PodGroups for pods that come without one. The tests play the part of Kubernetes' workload controllers."""

import pytest

from pumice.api import keys
from pumice.simulator.faults import Faults
from tests.support import manifests

KINDS = {"ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1"}


def add_owner(cluster, kind, annotations=None):
    metadata = {"name": "owner", "namespace": "default", "annotations": annotations or {}}
    return cluster.apply({"apiVersion": KINDS[kind], "kind": kind, "metadata": metadata, "spec": {}})


def add_child(cluster, owner, name, **options):
    pod = manifests.pod(name, **options)
    pod["metadata"]["ownerReferences"] = [owner.object.as_owner()]
    return cluster.apply(pod)


def test_a_plain_pod_gets_a_group_of_its_own_which_goes_with_it(cluster):
    cluster.add_nodes(1)
    cluster.add_queue("research")
    cluster.add_priority_class("high", 100)
    inherited = {keys.PREEMPTABLE: "true"}
    pod = cluster.add_pod("solo", cpu=2, queue="research", priorityClassName="high", annotations=inherited)
    cluster.advance("5s")
    assert (pod.phase, pod.annotations[keys.GROUP_NAME]) == ("Running", f"podgroup-{pod.uid}")
    assert (pod.group.object.controller.uid, pod.group.annotations) == (pod.uid, inherited)
    assert pod.group.spec == {
        "minMember": 1,
        "minResources": {"pods": "1", "count/pods": "1", "cpu": "2", "requests.cpu": "2"},
        "queue": "research",
        "priorityClassName": "high",
    }
    cluster.delete(pod)
    cluster.advance("5s")
    assert cluster.list("PodGroup") == []


def test_pods_of_another_scheduler_or_with_a_group_named_are_left_alone(cluster):
    foreign = cluster.add_pod("foreign", schedulerName="default-scheduler")
    early = cluster.add_pod("early", group="coming")
    cluster.advance("1m")
    assert cluster.list("PodGroup") == []
    assert [pod.annotations.get(keys.GROUP_NAME) for pod in (foreign, early)] == [None, "coming"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_pods_of_one_owner_are_one_gang_of_the_size_that_it_names(cluster, kind):
    cluster.add_nodes(1)
    owner = add_owner(cluster, kind, {keys.GROUP_MIN_MEMBER: "2", "volcano.sh/x": "y", "private": "z"})
    first = add_child(cluster, owner, "first", cpu=3)
    cluster.advance("1m")
    assert first.node is None
    add_child(cluster, owner, "second", cpu=3)
    cluster.advance("5s")
    [group] = cluster.list("PodGroup")
    assert (group.name, group.object.controller.uid) == (f"podgroup-{owner.uid}", owner.uid)
    assert (group.running, group.spec["minMember"], group.spec["minResources"]["cpu"]) == (2, 2, "6")
    assert group.annotations == {"volcano.sh/x": "y"}


@pytest.mark.parametrize("size", ["two", "0", "-1", "", "9" * 30])
def test_a_size_that_makes_no_sense_counts_as_one_and_is_said_on_the_owner(cluster, size):
    cluster.add_nodes(1)
    owner = add_owner(cluster, "ReplicaSet", {keys.GROUP_MIN_MEMBER: size})
    pod = add_child(cluster, owner, "web")
    cluster.advance("5s")
    assert (pod.phase, owner.reasons) == ("Running", ["Invalid"])


@pytest.mark.parametrize("size", [" 2", "2\n", "+2"])
def test_a_size_is_read_as_people_type_it(cluster, size):
    pod = add_child(cluster, add_owner(cluster, "ReplicaSet", {keys.GROUP_MIN_MEMBER: size}), "web")
    cluster.advance("5s")
    assert pod.group.spec["minMember"] == 2


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("ReplicaSet", {"spec": {"replicas": 0}}),
        ("StatefulSet", {"spec": {"replicas": 0}}),
        ("Job", {"spec": {"suspend": True}}),
        ("Job", {"spec": {"parallelism": 0}}),
        ("Job", {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}),
    ],
)
def test_an_owner_that_wants_no_pods_gives_up_its_group(cluster, kind, change):
    cluster.add_nodes(1, gpu=8)
    owner = add_owner(cluster, kind)
    pod = add_child(cluster, owner, "web", gpu=8)
    cluster.advance("5s")
    cluster.patch(owner, change)
    cluster.delete(pod)
    cluster.advance("5s")
    assert cluster.list("PodGroup") == []


def test_an_owner_that_is_scaled_up_again_gets_a_new_group(cluster):
    cluster.add_nodes(1)
    owner = add_owner(cluster, "StatefulSet")
    cluster.patch(owner, {"spec": {"replicas": 0}})
    pod = add_child(cluster, owner, "web")
    cluster.advance("5s")
    cluster.patch(owner, {"spec": {"replicas": 1}})
    cluster.advance("5s")
    assert pod.phase == "Running"


def test_a_batch_job_runs_one_pod_after_another_in_the_same_group(cluster):
    cluster.add_nodes(1)
    owner = add_owner(cluster, "Job")
    for name in ("first", "second"):
        pod = add_child(cluster, owner, name, runs_for="10s")
        cluster.advance("1m")
        assert (pod.phase, pod.group.phase) == ("Succeeded", "Completed")


@pytest.mark.parametrize("cpu", ["1e30", "1e9999"])
def test_a_request_out_of_range_is_said_on_the_pod_and_harms_no_other(cluster, cpu):
    cluster.add_nodes(1)
    greedy, modest = cluster.add_pod("greedy", cpu=cpu), cluster.add_pod("modest")
    cluster.advance("1m")
    assert (greedy.node, modest.phase) == (None, "Running")
    assert (greedy.waiting_reason, greedy.reasons) == ("Invalid", ["FailedScheduling"])
    written = len(cluster.writes)
    cluster.advance("10m")
    assert len(cluster.writes) == written


def test_a_refused_group_is_said_on_the_pod_until_it_is_made(cluster):
    cluster.add_nodes(1)
    cluster.advance("1s")
    cluster.refuse(lambda request: 403 if hasattr(request, "kind") else None)
    pod = cluster.add_pod("solo")
    cluster.advance("1m")
    assert "Cannot create PodGroup" in pod.annotations[keys.PROBLEM]
    cluster.refuse(None)
    cluster.advance("1m")
    assert (pod.phase, pod.annotations.get(keys.PROBLEM)) == ("Running", None)


@pytest.mark.parametrize("seed", range(5))
def test_a_pod_that_is_seen_before_its_owner_still_gets_the_owners_size(cluster, seed):
    cluster.advance("1s")
    cluster.inject(Faults(seed, watch_lag=10))
    pod = add_child(cluster, add_owner(cluster, "ReplicaSet", {keys.GROUP_MIN_MEMBER: "2"}), "web")
    cluster.advance("2m")
    assert pod.group.spec["minMember"] == 2


def test_a_pod_with_a_bad_disruption_budget_runs_with_a_warning_until_it_is_fixed(cluster):
    cluster.add_nodes(1)
    both = {keys.JDB_MIN_AVAILABLE: "1", keys.JDB_MAX_UNAVAILABLE: "1"}
    budgets = [both, *({keys.JDB_MIN_AVAILABLE: value} for value in ("0", "100%", "half", "3", "99%"))]
    pods = [cluster.add_pod(f"pod-{index}", annotations=each) for index, each in enumerate(budgets)]
    cluster.advance("5s")
    assert [pod.reasons.count("Invalid") for pod in pods] == [1, 1, 1, 1, 0, 0]
    assert {pod.phase for pod in pods} == {"Running"}
    cluster.patch(pods[0], {"metadata": {"annotations": {keys.JDB_MIN_AVAILABLE: None}}})
    cluster.advance("5s")
    assert [keys.PROBLEM in pod.annotations for pod in pods[:2]] == [False, True]
