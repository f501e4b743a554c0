"""What an extender can rely on: sessions, paired allocations and Volcano's payloads."""

from collections import Counter
from itertools import pairwise

from pumice.scheduler.config import DEFAULT
from tests.support.extender import FINE, NAME, NO, YES, Extender, after, placement


def test_calls_are_made_inside_sessions_and_an_idle_cluster_has_none(cluster):
    cluster.add_nodes(2)
    extender = Extender(cluster, FINE)
    for n in range(20):
        cluster.submit(f"j{n}")
        cluster.advance(0.25)
    cluster.advance("5m")
    letters = "".join({"onSessionOpen": "(", "onSessionClose": ")"}.get(v, ".") for _, v, _ in extender.calls)
    sessions = letters.split(")")
    assert sessions.pop() == ""
    assert all(session.startswith("(.") and session.count("(") == 1 for session in sessions)
    assert min(b - a for a, b in pairwise(extender.times("onSessionOpen"))) >= 1
    assert len(extender.requests("jobReady")) == 20


def test_whatever_is_allocated_and_not_bound_is_deallocated(cluster):
    cluster.add_nodes(2, gpu=8)
    extender = Extender(cluster, {"allocateFunc": {}, "deallocateFunc": {}, "jobReady": NO})
    gang = cluster.add_gang("a", 2, gpu=8)
    cluster.advance(5)
    extender.verbs["jobReady"] = YES
    extender.verbs["allocateFunc"] = lambda r: {"errorMessage": "no device" * (r["task"]["Name"] == "a-1")}
    cluster.advance(10)
    assert gang.waiting_on == f'{NAME} refused to allocate pod "a-1": no device.'
    extender.verbs["allocateFunc"] = {}
    cluster.refuse(lambda request: 403 if type(request).__name__ == "Bind" else None)
    cluster.advance(20)
    cluster.refuse(None)
    cluster.advance(20)
    held = Counter()
    for _, verb, request in extender.calls:
        if "task" in request:
            key = request["task"]["Name"], request["task"]["NodeName"]
            held[key] += 1 if verb == "allocateFunc" else -1
            assert held[key] in (0, 1)
    assert dict(list(+held)) == placement(gang)


def test_a_reload_during_a_call_frees_the_gang_and_tells_the_extender(cluster):
    cluster.add_nodes(1)
    extender = Extender(cluster, {"allocateFunc": {}, "deallocateFunc": {}, "jobReady": after(0.9, NO)})
    gang = cluster.add_gang("a")
    cluster.advance(0.1)
    cluster.configure(DEFAULT)
    cluster.advance(5)
    assert gang.bound == 1
    assert [verb for _, verb, _ in extender.calls] == ["allocateFunc", "jobReady", "deallocateFunc"]


def test_whole_objects_are_sent_in_volcanos_units_even_after_a_reload(cluster):
    node = cluster.add_node("n", cpu=4, gpu=8, podCIDR="10.0.0.0/24")
    gang = cluster.add_gang("a", cpu="500m", memory="1Gi", gpu=1, hostname="h", nodeSelector={"late": "yes"})
    cluster.advance(5)
    extender = Extender(cluster, {"predicate": {}})
    cluster.patch(node, {"metadata": {"labels": {"late": "yes"}}})
    cluster.advance(1)
    [request] = extender.requests("predicate")
    assert request["node"]["Node"] == node.manifest
    assert request["task"]["Pod"]["spec"]["hostname"] == "h"
    assert (request["task"]["Status"], request["task"]["NodeName"], request["node"]["Tasks"]) == (1, "", {})
    scalars = {"nvidia.com/gpu": 1000, "pods": 1}
    assert request["task"]["Resreq"] == {
        "MilliCPU": 500,
        "Memory": 2**30,
        "ScalarResources": scalars,
        "MaxTaskNum": 0,
    }
    documents = cluster.scheduler.state.store.documents
    assert b"hostname" in bytes(documents[gang.pods[0].object])
    cluster.configure(DEFAULT)
    assert b"hostname" not in bytes(documents[gang.pods[0].object])
