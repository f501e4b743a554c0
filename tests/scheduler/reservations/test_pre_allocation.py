"""Reservations of room that is still in use."""

import pytest

from pumice.api import keys
from tests.support.manifests import reservation
from tests.support.reservations import OWNS, SHARED, assert_silent, reserve, said


def hold(name, node, **options):
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", "allocateOnce": False}
    return reservation(name, node=node, annotations={keys.HOLD: "true"}, reservation_spec=spec, **options)


def test_a_hold_takes_a_full_node_and_keeps_its_room_as_that_frees(cluster):
    cluster.add_nodes(1, gpu=8)
    first, second = cluster.add_gang("first", gpu=4), cluster.add_gang("second", gpu=4)
    cluster.advance("5s")
    kept = cluster.apply(hold("kept", "node-0", gpu=8, cpu=2))
    stranger = cluster.add_gang("stranger", gpu=1)
    owner = cluster.add_gang("owner", 2, gpu=4, labels={"owns": "kept"})
    cluster.delete(first.pods[0])
    cluster.advance("40s")
    cluster.restart()
    cluster.advance("5s")
    assert (kept.phase, kept.status["nodeName"], stranger.bound) == ("Waiting", "node-0", 0)

    cluster.delete(second.pods[0])
    cluster.advance("40s")
    assert (kept.phase, owner.running, stranger.bound) == ("Available", 2, 0)


@pytest.mark.parametrize(("multiple", "phase", "owners"), [(True, "Available", 2), (False, "Pending", 0)])
def test_pre_allocation_adopts_running_owners(cluster, multiple, phase, owners):
    cluster.add_nodes(1, gpu=8)
    running = cluster.add_gang("running", 2, gpu=3, labels=OWNS)
    cluster.advance("5s")
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", **SHARED}
    spec["preAllocationPolicy"] = {"enableMultiple": multiple}
    kept = reserve(cluster, gpu=8, cpu=2, reservation_spec=spec)
    assert_silent(cluster)
    assert (kept.phase, len(kept.status.get("currentOwners", ()))) == (phase, owners)
    assert sum(keys.RESERVATION_ALLOCATED in pod.annotations for pod in running.pods) == owners


def test_required_pre_allocation_waits_for_an_owner(cluster):
    cluster.add_nodes(2, gpu=8)
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", **SHARED}
    kept = reserve(cluster, own_labels={keys.PRE_ALLOCATION_REQUIRED: "true"}, gpu=8, reservation_spec=spec)
    assert "no running owner pod" in said(kept)
    cluster.add_pod("owner", node="node-1", gpu=4, labels=OWNS)
    cluster.advance("5s")
    assert kept.status["nodeName"] == "node-1"
