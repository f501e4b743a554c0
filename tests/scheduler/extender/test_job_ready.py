"""`jobReady` has the last word on a gang's placement."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.support.extender import NAME, NO, YES, Extender, after, chosen, placement


def test_a_yes_binds_the_nodes_shown_though_the_pods_were_edited_meanwhile(cluster):
    cluster.add_nodes(3, gpu=8)
    extender = Extender(cluster, {"jobReady": after(5, YES)}, httpTimeout="10s")
    gang = cluster.add_gang("a", 2, gpu=8)
    cluster.advance(1)
    for pod in gang.pods:
        cluster.patch(pod, {"metadata": {"labels": {"rank": pod.name}, "annotations": {"device": "0"}}})
    rival = cluster.add_gang("b", 2, gpu=8)
    cluster.advance(3)
    assert gang.bound == 0
    cluster.advance(10)
    [request] = extender.requests("jobReady")
    assert placement(gang) == chosen(request)
    assert rival.bound == 0


@pytest.mark.parametrize("cordon", [False, True])
def test_a_yes_for_a_node_that_was_lost_meanwhile_is_asked_for_again(cluster, cordon):
    cluster.add_nodes(3, gpu=8)
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    gang = cluster.add_gang("a", 2, gpu=8, min_member=1)
    cluster.advance(0.2)
    node = cluster.get("Node", "node-0")
    cluster.patch(node, {"spec": {"unschedulable": True}}) if cordon else cluster.delete(node)
    cluster.advance(5)
    first, second = map(chosen, extender.requests("jobReady"))
    assert "node-0" in first.values()
    assert placement(gang) == second
    assert set(second.values()) == {"node-1", "node-2"}


def test_a_no_is_explained_once_and_asked_about_again_ever_more_slowly(cluster):
    cluster.add_nodes(1, gpu=8)
    extender = Extender(cluster, {"jobReady": NO})
    gang = cluster.add_gang("a", 2, gpu=4)
    cluster.advance(5)
    assert gang.waiting_reason == "BlockedByExtender"
    assert gang.waiting_on == f"{NAME} says that the job is not ready (jobReady)."
    writes = len(cluster.writes)
    cluster.advance("2m")
    assert len(cluster.writes) == writes
    assert [b - a for a, b in pairwise(extender.times("jobReady"))][:5] == [1, 2, 4, 8, 8]
    extender.verbs["jobReady"] = {"STATUS": True, "unknown": 1}
    cluster.advance(8)
    assert gang.bound == 2


def test_refused_gangs_that_want_the_same_room_cause_no_writes(cluster):
    cluster.add_nodes(1, gpu=8)
    Extender(cluster, {"jobReady": after(3, NO)}, httpTimeout="5s")
    gangs = [cluster.add_gang(name, 2, gpu=4) for name in "abc"]
    cluster.advance("1m")
    writes = len(cluster.writes)
    cluster.advance("5m")
    assert len(cluster.writes) == writes
    assert {gang.waiting_reason for gang in gangs} == {"BlockedByExtender"}


def test_an_extender_can_hold_out_for_more_pods_than_one_cycle_places(cluster):
    cluster.add_nodes(4)
    Extender(cluster, {"jobReady": lambda request: {"status": len(chosen(request)) == 250}})
    gang = cluster.add_gang("a", 250, min_member=1)
    cluster.advance(2)
    assert gang.bound == 250


def test_managed_pods_that_join_a_refused_batch_of_unmanaged_ones_are_asked_about(cluster):
    cluster.add_nodes(4, gpu=8)
    verbs = {"predicate": {}, "jobReady": lambda request: {"status": len(chosen(request)) == 250}}
    asked = Extender(cluster, verbs, managedResources=["nvidia.com/gpu"])
    gang = cluster.add_gang("a", [{}] * 249 + [{"gpu": 1}], min_member=1)
    cluster.advance(2)
    assert gang.bound == 250
    assert [request["task"]["Name"] for request in asked.requests("predicate")] == ["a-249"]


def test_a_refused_gangs_tries_do_not_rewrite_the_reason_of_a_gang_that_waits_anyway(cluster):
    cluster.add_nodes(2, gpu=8)
    Extender(cluster, {"jobReady": after(9, NO)}, httpTimeout="10s")
    cluster.add_gang("refused", 1, gpu=8)
    too_big = cluster.add_gang("too-big", 3, gpu=8)
    cluster.advance("2m")
    writes = len(cluster.writes)
    cluster.advance("20m")
    assert len(cluster.writes) == writes
    assert too_big.waiting_reason == "Unschedulable"


def test_many_gangs_are_asked_about_a_few_at_a_time(cluster):
    cluster.add_nodes(2)
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    gangs = [cluster.add_gang(f"g{n}") for n in range(50)]
    cluster.advance(3)
    assert all(gang.bound for gang in gangs)
    assert max(Counter(extender.times("jobReady")).values()) == 16
