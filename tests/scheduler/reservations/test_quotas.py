"""How reserved room is charged to queues."""

import pytest

from pumice.api import keys
from tests.support.reservations import CAPACITY, OWNS, PROPORTION, SHARED, assert_silent, reserve

either_quota = pytest.mark.parametrize("config", [PROPORTION, CAPACITY], ids=["proportion", "capacity"])


@either_quota
def test_a_job_is_admitted_net_of_its_reservation_and_a_stranger_is_not(cluster, config):
    cluster.configure(config)
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("default", capability={keys.GPU: "8"})
    reserve(cluster, gpu=8, cpu=2, reservation_spec=SHARED)
    stranger = cluster.submit("stranger", gpu=4)
    cluster.advance("5s")
    owner, late = (cluster.submit(name, 2, gpu=4, labels=OWNS) for name in ("a", "b"))
    cluster.advance("10s")
    assert (owner.running, stranger.pods, late.pods) == (2, [], [])
    assert_silent(cluster)


def test_an_owner_that_lands_elsewhere_pays_in_full(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("default", capability={keys.GPU: "8"})
    cluster.add_gang("other", gpu=4)
    kept = reserve(cluster, gpu=4, node="node-1")
    owner = cluster.add_gang("owner", gpu=4, labels=OWNS, nodeSelector={"kubernetes.io/hostname": "node-0"})
    cluster.advance("5s")
    assert (kept.phase, owner.bound) == ("Available", 0)


@either_quota
def test_a_full_queue_can_migrate_and_keeps_its_quota_for_the_replacement(cluster, config):
    cluster.configure(config)
    cluster.add_nodes(3, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: "8"})
    source = cluster.add_gang("source", gpu=8, queue="team")
    cluster.advance("5s")
    rival = cluster.add_gang("rival", gpu=8, queue="team")
    kept = reserve(cluster, gpu=8, annotations={keys.REPLACES: source.pods[0].uid})
    cluster.delete(source.pods[0])
    cluster.advance("1m")
    replacement = cluster.submit("replacement", gpu=8, queue="team", labels=OWNS)
    cluster.advance("10s")
    assert (kept.phase, replacement.running, rival.bound) == ("Succeeded", 1, 0)
