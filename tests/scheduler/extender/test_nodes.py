"""`predicate` and `prioritize` choose each pod's node."""

from collections import Counter

import pytest

from tests.support.extender import NAME, YES, Extender, after, only_on, placement


def test_predicate_is_asked_only_until_a_node_passes(cluster):
    cluster.add_nodes(60, gpu=8)
    extender = Extender(cluster, {"predicate": only_on("node-20")})
    gang = cluster.add_gang("a", 1, gpu=8)
    cluster.advance(1)
    assert gang.nodes == ["node-20"]
    assert len(extender.calls) == 1 + 16 + 16


def test_members_swap_nodes_in_a_full_cluster(cluster):
    cluster.add_nodes(40, gpu=8)

    def reverse(request):
        rank = int(request["task"]["Name"][2:])
        assert request["node"]["Idle"]["ScalarResources"]["nvidia.com/gpu"] == 8000
        return only_on(f"node-{39 - rank}")(request)

    Extender(cluster, {"predicate": reverse})
    gang = cluster.add_gang("a", 40, gpu=8)
    cluster.advance(0.5)
    assert placement(gang) == {f"a-{rank}": f"node-{39 - rank}" for rank in range(40)}


def test_a_node_that_filled_during_the_call_is_not_taken(cluster):
    cluster.add_nodes(3, gpu=8)
    Extender(cluster, {"predicate": lambda request: after(0.5, only_on("node-1", "node-2")(request))})
    gang = cluster.add_gang("a", 1, gpu=8)
    cluster.advance(0.7)
    cluster.add_pod("other", node="node-1", gpu=8)
    cluster.advance(1)
    assert gang.nodes == ["node-2"]


def test_a_limit_on_a_nodes_tasks_holds_across_gangs(cluster):
    cluster.add_nodes(2)
    Extender(
        cluster, {"predicate": lambda r: after(0.01, {"status": "full" * (len(r["node"]["Tasks"]) >= 3)})}
    )
    gangs = [cluster.add_gang(f"g{n}", 1) for n in range(10)]
    cluster.advance(30)
    assert Counter(node for gang in gangs for node in gang.nodes) == {"node-0": 3, "node-1": 3}
    assert gangs[-1].waiting_on == f'{NAME} refused every node that fits pod "g9-0": 2 full.'


def test_a_spare_pod_takes_the_place_of_a_refused_one(cluster):
    cluster.add_nodes(2, gpu=8)
    Extender(cluster, {"predicate": lambda r: {"status": "no" * (r["task"]["Name"] == "a-0")}})
    gang = cluster.add_gang("a", 3, gpu=8, min_member=2)
    cluster.advance(5)
    assert [pod.name for pod in gang.pods if pod.node] == ["a-1", "a-2"]


def test_a_move_keeps_members_with_affinity_together(cluster):
    for zone in "ab":
        cluster.add_nodes(2, prefix=zone, gpu=8, labels={"zone": zone})
    Extender(cluster, {"predicate": only_on("b-0", "b-1")})
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": "zone"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    gang = cluster.add_gang("g", 2, gpu=8, labels={"app": "x"}, affinity=affinity)
    cluster.advance(0.5)
    assert sorted(gang.nodes) == ["b-0", "b-1"]


@pytest.mark.parametrize(("score", "node"), [(0.01, "node-0"), (1000, "node-1")])
def test_scores_are_added_to_pumices_own(cluster, score, node):
    cluster.add_nodes(2, cpu=8)
    cluster.add_pod("busy", node="node-1", cpu=6)
    Extender(cluster, {"prioritize": {"NodeScore": {"node-1": score}}})
    gang = cluster.add_gang("a", 1)
    cluster.advance(1)
    assert gang.nodes == [node]


@pytest.mark.parametrize(("margin", "node"), [(-1, "node-0"), (1, "node-1")])
def test_scores_are_not_scaled(cluster, margin, node):
    cluster.add_nodes(2, labels={"tier": "fast"})
    cluster.patch(cluster.get("Node", "node-1"), {"metadata": {"labels": {"tier": "slow"}}})
    fast = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["fast"]}]}
    wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": fast}]}
    # nodeorder gives the preferred node 100 points, at a weight of 2.
    Extender(cluster, {"prioritize": {"nodeScore": {"node-1": 200 + margin}}})
    gang = cluster.add_gang("a", affinity={"nodeAffinity": wish})
    cluster.advance(1)
    assert gang.nodes == [node]


@pytest.mark.parametrize(
    ("reply", "why"),
    [({"nodeScore": {}, "errorMessage": "no map"}, "no map"), ({}, "its reply has no nodeScore")],
)
def test_a_reply_without_scores_leaves_the_pod_unplaced_even_if_ignorable(cluster, reply, why):
    cluster.add_nodes(2)
    Extender(cluster, {"prioritize": reply}, ignorable=True)
    gang = cluster.add_gang("a")
    cluster.advance(5)
    assert (gang.bound, gang.waiting_on) == (0, f'{NAME} gave no scores for pod "a-0": {why}.')


@pytest.mark.parametrize(
    "spec", [{"unschedulable": True}, {"taints": [{"key": "broken", "effect": "NoSchedule"}]}], ids=str
)
@pytest.mark.parametrize("delay", [0.5, 60])
@pytest.mark.parametrize("verb", ["onSessionOpen", "queueOverused", "predicate", "allocateFunc", "jobReady"])
def test_a_node_that_is_cordoned_or_tainted_during_any_call_gets_no_pod(cluster, verb, delay, spec):
    cluster.add_nodes(2)
    Extender(
        cluster, {"jobReady": YES, verb: after(delay, YES if verb == "jobReady" else {})}, ignorable=True
    )
    gang = cluster.add_gang("a")
    cluster.advance(0.2)
    cluster.patch(cluster.get("Node", "node-0"), {"spec": spec})
    cluster.advance(5)
    assert placement(gang) == {"a-0": "node-1"}
