"""The cluster moves on while the extender thinks."""

from itertools import count

import pytest

from tests.support.extender import NO, YES, Extender, after, chosen, config, placement

POOL = {"pool": "a"}
TERM = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["a"]}]}
AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}}
TAINT = {"key": "busy", "effect": "NoSchedule"}


def relabel(cluster, name, labels):
    cluster.patch(cluster.get("Node", name), {"metadata": {"labels": labels}})


@pytest.mark.parametrize("spec", [{"nodeSelector": POOL}, {"affinity": AFFINITY}], ids=["selector", "term"])
@pytest.mark.parametrize("verb", ["predicate", "allocateFunc", "jobReady"])
def test_a_node_that_loses_the_label_that_a_pod_needs_does_not_get_it(cluster, verb, spec):
    cluster.add_nodes(2, labels=POOL)
    Extender(cluster, {verb: after(0.5, YES if verb == "jobReady" else {})})
    gang = cluster.add_gang("a", **spec)
    cluster.advance(0.2)
    relabel(cluster, "node-0", {"pool": "b"})
    cluster.advance(5)
    assert placement(gang) == {"a-0": "node-1"}


def test_a_node_that_leaves_the_queues_node_group_gets_no_pod(cluster):
    cluster.add_nodes(2, labels={"volcano.sh/nodegroup-name": "a"})
    required = {"requiredDuringSchedulingIgnoredDuringExecution": ["a"]}
    cluster.add_queue("team", affinity={"nodeGroupAffinity": required})
    Extender(cluster, {"jobReady": after(0.5, YES)})
    cluster.configure(config(["jobReady"]).replace("nodeorder", "nodegroup"))
    gang = cluster.add_gang("a", queue="team")
    cluster.advance(0.2)
    relabel(cluster, "node-0", {"volcano.sh/nodegroup-name": "b"})
    cluster.advance(5)
    assert placement(gang) == {"a-0": "node-1"}


@pytest.mark.parametrize(
    "mark",
    [
        lambda value: {"metadata": {"labels": {"turn": value}}},
        lambda value: {"spec": {"taints": [TAINT | {"value": value}]}},
        lambda value: {"spec": {"taints": [{"key": "k", "value": value, "effect": "PreferNoSchedule"}]}},
    ],
    ids=["label", "tolerated", "soft"],
)
def test_an_extender_may_mark_the_chosen_nodes_in_ways_that_the_pods_accept(cluster, mark):
    cluster.add_nodes(2, labels=POOL)
    turns = count()
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    # Each pod, once placed, is itself in the way of its own port.
    main = {"name": "main", "image": "x", "ports": [{"containerPort": 80, "hostPort": 80}]}
    tolerations = [{"key": "busy", "operator": "Exists"}]
    gang = cluster.add_gang("a", 2, nodeSelector=POOL, tolerations=tolerations, containers=[main])
    for _ in range(10):
        cluster.advance(0.2)
        for node in ("node-0", "node-1"):
            cluster.patch(cluster.get("Node", node), mark(str(next(turns))))
    [request] = extender.requests("jobReady")
    assert placement(gang) == chosen(request)


@pytest.mark.parametrize("cause", ["a GPU fails", "another scheduler's pod lands"])
def test_a_node_that_has_room_no_more_keeps_only_the_pods_that_fit(cluster, cause):
    cluster.add_nodes(1, gpu=8)
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    first, second = (cluster.add_gang(name, gpu=4) for name in "ab")
    cluster.advance(0.2)
    if cause == "a GPU fails":
        cluster.patch(cluster.get("Node", "node-0"), {"status": {"allocatable": {"nvidia.com/gpu": "7"}}})
    else:
        cluster.add_pod("other", gpu=1, node="node-0", schedulerName="other")
    cluster.advance(5)
    assert (first.bound, second.bound, len(extender.calls)) == (1, 0, 2)
    assert "Insufficient nvidia.com/gpu" in second.waiting_on


def test_a_gang_that_moves_to_another_queue_must_fit_that_one(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("small", capability={"nvidia.com/gpu": "1"})
    Extender(cluster, {"jobReady": after(0.5, YES)})
    gang = cluster.add_gang("a", gpu=8)
    cluster.advance(0.2)
    cluster.patch(gang, {"spec": {"queue": "small"}})
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "QuotaExceeded")


def test_after_a_reload_old_allocations_are_undone_before_new_ones_are_made(cluster):
    cluster.add_nodes(1)
    verbs = {"allocateFunc": {}, "deallocateFunc": after(0.1, {}), "jobReady": after(0.9, NO)}
    extender = Extender(cluster, verbs)
    gang = cluster.add_gang("a", 3)
    cluster.advance(0.1)
    extender.verbs["jobReady"] = YES
    cluster.configure(config(verbs, httpTimeout="2s"))
    cluster.advance(5)
    assert gang.bound == 3
    for pod in gang.pods:
        heard = [verb for _, verb, r in extender.calls if r.get("task", {}).get("Name") == pod.name]
        assert heard == ["allocateFunc", "deallocateFunc", "allocateFunc"]
