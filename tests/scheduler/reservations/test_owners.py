"""Who gets reserved room, and what uses it up."""

import json

import pytest

from pumice.api import keys
from tests.support.extender import Extender
from tests.support.manifests import reservation
from tests.support.reservations import OWNS, reserve


def test_reserved_room_is_kept_from_strangers_and_goes_to_its_owner(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = cluster.apply(reservation("kept", gpu=8))
    cluster.advance("5s")
    stranger = cluster.add_gang("stranger", gpu=4)
    cluster.restart()
    cluster.advance("5s")
    assert (kept.phase, kept.status["nodeName"], stranger.bound) == ("Available", "node-0", 0)

    owner = cluster.add_gang("owner", gpu=4, labels={"owns": "kept"})
    cluster.advance("5s")
    assert kept.uid in owner.pods[0].annotations[keys.RESERVATION_ALLOCATED]
    assert (kept.phase, owner.running, stranger.running) == ("Succeeded", 1, 1)


def test_owners_share_a_reservation_that_is_not_allocate_once(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = cluster.apply(reservation("kept", gpu=8, cpu=2, reservation_spec={"allocateOnce": False}))
    cluster.advance("5s")
    owner = cluster.add_gang("owner", 2, gpu=3, labels={"owns": "kept"})
    stranger = cluster.add_gang("stranger", gpu=1)
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    assert (owner.running, stranger.running, kept.status["allocated"][keys.GPU]) == (2, 0, "6")


def test_a_gangs_minimum_is_one_consumer_and_ends_the_reservation_once_bound(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=8)
    owner = cluster.add_gang("owner", 2, gpu=4, labels=OWNS, starts_after="1h")
    cluster.advance("5s")
    assert (kept.phase, owner.bound, len(kept.status["currentOwners"])) == ("Succeeded", 2, 2)
    cluster.delete(cluster.get("Node", "node-0"))
    cluster.advance("30s")
    assert kept.phase == "Succeeded"
    cluster.advance("1m")
    assert not kept.exists


def test_a_pod_that_ignores_reservations_uses_their_room_and_the_node_is_not_oversold(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.configure("actions: allocate\ntiers: [{plugins: [{name: gang}]}]")
    kept = reserve(cluster, gpu=8)
    guest = cluster.add_gang("guest", gpu=4, labels={keys.RESERVATION_IGNORED: "true"}, runs_for="30s")
    cluster.advance("5s")
    owner = cluster.add_gang("owner", gpu=8, labels=OWNS)
    cluster.advance("5s")
    assert (kept.phase, guest.running, owner.bound) == ("Available", 1, 0)
    cluster.advance("30s")
    assert owner.running == 1


@pytest.mark.parametrize("key", [keys.RESERVATION_AFFINITY, keys.EXACT_MATCH_RESERVATION])
def test_a_pod_with_an_unreadable_annotation_says_so_and_starts_once_mended(cluster, key):
    cluster.add_nodes(1)
    kept = reserve(cluster)
    [pod] = cluster.add_gang("owner", labels=OWNS, annotations={key: "{"}).pods
    cluster.advance("5s")
    assert f"{key} cannot be read" in pod.waiting_on
    cluster.patch(pod, {"metadata": {"annotations": {key: "{}"}}})
    cluster.advance("5s")
    assert kept.phase == "Succeeded"


def test_an_extender_sees_no_stand_in_and_an_owner_still_gets_its_room(cluster):
    cluster.add_nodes(2, gpu=8)
    verbs = ("onSessionOpen", "jobEnqueued", "predicate", "allocateFunc")
    extender = Extender(cluster, {verb: {} for verb in verbs})
    kept = reserve(cluster, "secret", gpu=8, node="node-1", owners=[{"labelSelector": {"matchLabels": OWNS}}])
    assert extender.calls == []
    owner = cluster.add_gang("owner", gpu=8, labels=OWNS)
    cluster.advance("5s")
    assert (kept.phase, owner.pods[0].node) == ("Succeeded", "node-1")
    assert extender.calls
    assert "secret" not in json.dumps(extender.calls)
