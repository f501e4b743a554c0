from pumice.api import keys
from tests.support.manifests import reservation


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


def test_a_reservation_that_fits_nowhere_says_why_and_expires(cluster):
    cluster.add_nodes(1, gpu=4)
    kept = cluster.apply(reservation("kept", gpu=8, reservation_spec={"ttl": "1m"}))
    cluster.advance("5s")
    assert kept.events[0].message.startswith("0/1 nodes are available: 1 Insufficient nvidia.com/gpu.")
    cluster.advance("1m")
    assert kept.phase == "Failed"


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
