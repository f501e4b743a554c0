"""Where a Reservation is placed, and why one is not."""

import pytest

from pumice.api import keys
from tests.support.manifests import reservation
from tests.support.reservations import OWNS, PROPORTION, assert_silent, reserve, said


def test_a_reservation_that_fits_nowhere_says_why_and_expires(cluster):
    cluster.add_nodes(1, gpu=4)
    kept = cluster.apply(reservation("kept", gpu=8, reservation_spec={"ttl": "1m"}))
    cluster.advance("5s")
    assert kept.events[0].message.startswith("0/1 nodes are available: 1 Insufficient nvidia.com/gpu.")
    cluster.advance("1m")
    assert kept.phase == "Failed"


def test_a_gang_of_reservations_is_placed_together_and_used_one_by_one(cluster):
    cluster.add_nodes(2, gpu=8)
    notes = {keys.GANG_NAME: "set", keys.GANG_MIN_AVAILABLE: "3"}
    members = [reserve(cluster, name, gpu=8, annotations=notes) for name in "abc"]
    assert [member.phase for member in members] == ["Pending"] * 3
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    cluster.add_gang("owner", gpu=8, labels={"owns": "a"})
    cluster.delete(members[1])
    strangers = [cluster.add_gang(name, gpu=8) for name in ("x", "y")]
    cluster.advance("10s")
    assert (members[0].phase, members[2].phase) == ("Succeeded", "Available")
    assert [stranger.running for stranger in strangers] == [1, 0]
    assert_silent(cluster)


def test_a_migration_does_not_conflict_with_the_pod_that_it_replaces(cluster):
    cluster.add_nodes(2, gpu=8, labels={"zone": "a"})
    once = {"accessModes": ["ReadWriteOncePod"]}
    cluster.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": once}
    )
    metadata = {"name": "data", "namespace": "default"}
    metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    claim = {"metadata": metadata, "spec": once | {"volumeName": "disk"}, "status": {"phase": "Bound"}}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim})
    term = {"labelSelector": {"matchLabels": OWNS}, "topologyKey": "zone"}
    options = {
        "gpu": 8,
        "labels": OWNS,
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }
    source = cluster.add_gang("source", **options)
    cluster.advance("5s")
    kept = reserve(cluster, annotations={keys.REPLACES: source.pods[0].uid}, **options)
    assert (source.running, kept.status["nodeName"]) == (1, "node-1")
    cluster.delete(source.pods[0])
    cluster.advance(0)
    replacement = cluster.add_gang("replacement", **options)
    cluster.advance("40s")
    assert (kept.phase, replacement.pods[0].node) == ("Succeeded", "node-1")


def test_the_empty_policy_shares_no_node_with_the_others(cluster):
    cluster.add_nodes(1, gpu=8)
    first = reserve(cluster, "first", gpu=1)
    second = reserve(cluster, "second", gpu=1, reservation_spec={"allocatePolicy": "Aligned"})
    assert "conflicting allocatePolicy" in said(second)
    cluster.delete(first)
    cluster.advance("5s")
    assert second.phase == "Available"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reservation_spec": {"owners": []}}, "no owners"),
        ({"reservation_spec": {"preAllocationPolicy": {"mode": "Cluster"}}}, "mode Cluster is not supported"),
        ({"annotations": {keys.RESERVATION_RESTRICTED: "{"}}, "restricted-options cannot be read"),
        ({"annotations": {keys.GANG_MIN_AVAILABLE: "two"}}, "min-available must be a whole number"),
        ({"own_labels": {keys.RESERVATION_ORDER: "first"}}, "reservation-order must be a whole number"),
        ({"containers": "main"}, "template cannot be read"),
        ({"cpu": "lots"}, "lots"),
    ],
)
def test_an_invalid_reservation_says_so_and_expires(cluster, options, message):
    cluster.add_nodes(1)
    kept = reserve(cluster, **options)
    assert message in said(kept)
    cluster.patch(kept, {"spec": {"ttl": "1m"}})
    cluster.advance("1m")
    assert kept.phase == "Failed"


def test_a_placed_reservation_cannot_be_enlarged_and_fails_with_its_node(cluster):
    [node] = cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=2)
    cluster.apply(reservation("kept", gpu=8))
    stranger = cluster.add_gang("stranger", gpu=6)
    cluster.advance("5s")
    assert (kept.status["allocatable"][keys.GPU], stranger.running) == ("2", 1)
    cluster.delete(node)
    cluster.advance("5s")
    assert kept.phase == "Failed"


def test_a_terminating_reservation_is_not_placed(cluster):
    manifest = reservation("kept", gpu=8)
    manifest["metadata"]["finalizers"] = ["example.com/keep"]
    kept = cluster.apply(manifest)
    cluster.advance("5s")
    cluster.delete(kept)
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    assert kept.phase == "Pending"


def test_a_reservation_neither_evicts_nor_is_evicted_and_its_owner_evicts_only_for_the_rest(cluster):
    cluster.configure(PROPORTION)
    cluster.add_priority_class("high", 100)
    cluster.add_nodes(3, gpu=8)
    kept = reserve(cluster, gpu=8, priority=0)
    lows = [cluster.add_gang(name, gpu=8) for name in ("x", "y")]
    cluster.advance("5s")
    waiting = reserve(cluster, "waiting", gpu=8)
    assert (waiting.phase, sum(low.running for low in lows)) == ("Pending", 2)
    cluster.delete(waiting)
    cluster.configure(PROPORTION.replace("preempt", "gangpreempt"))
    owner = cluster.add_gang("owner", 2, gpu=8, labels=OWNS, priority_class="high")
    cluster.advance("1m")
    assert (kept.phase, owner.running, sum(low.running for low in lows)) == ("Succeeded", 2, 1)


def test_a_held_gang_does_not_wait_for_a_reserved_node_and_a_reservation_holds_nothing(cluster):
    cluster.add_nodes(2, gpu=8)
    reserve(cluster, gpu=4, node="node-0")
    cluster.add_gang("short", gpu=6, runs_for="1m")
    cluster.advance("5s")
    cluster.add_queue("default", dequeueStrategy="fifo")
    waiting = reserve(cluster, "waiting", gpu=8, priority=-1)
    big = cluster.add_gang("big", gpu=8)
    cluster.advance("5s")
    assert "Room is held" in big.pods[0].waiting_on
    cluster.advance("1m")
    assert (big.running, waiting.phase) == (1, "Pending")
