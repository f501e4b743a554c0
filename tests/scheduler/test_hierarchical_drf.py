import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.scheduler.config import parse_config
from tests.support import manifests
from tests.support.cluster import Cluster

CONFIG = """
actions: enqueue, allocate, reclaim
tiers:
  - plugins: [{name: priority}, {name: gang}]
  - plugins: [{name: drf, enableHierarchy: true}, {name: predicates}]
"""
TREE = {"sci": ("root/sci", "1/1"), "dev": ("root/eng/dev", "1/1/1"), "prod": ("root/eng/prod", "1/1/3")}


@pytest.fixture
def cluster():
    cluster = Cluster(CONFIG)
    cluster.add_nodes(2, gpu=8)
    for name, (path, weights) in TREE.items():
        queue = manifests.queue(name)
        queue["metadata"]["annotations"] = {keys.HIERARCHY: path, keys.HIERARCHY_WEIGHTS: weights}
        cluster.apply(queue)
    return cluster


def flood(cluster, queue):
    return [cluster.add_gang(f"{queue}-{index}", 1, gpu=1, queue=queue) for index in range(16)]


def running(*teams):
    return [sum(gang.running for gang in team) for team in teams]


def test_each_level_is_divided_by_its_own_weights(cluster):
    teams = [flood(cluster, name) for name in TREE]
    cluster.advance("10s")
    assert running(*teams) == [8, 2, 6]


def test_latecomers_reclaim_their_part_and_no_more(cluster):
    dev = flood(cluster, "dev")
    cluster.advance("10s")
    assert running(dev) == [16]
    sci, prod = flood(cluster, "sci"), flood(cluster, "prod")
    cluster.advance("5m")
    assert running(sci, dev, prod) == [8, 2, 6]


def test_a_queue_without_annotations_stands_below_root_with_its_weight(cluster):
    cluster.add_queue("plain", weight=3)
    teams = [flood(cluster, name) for name in ("plain", "dev")]
    cluster.advance("10s")
    assert running(*teams) == [12, 4]


def test_it_cannot_share_a_tier_with_proportion():
    with pytest.raises(PumiceError, match="cannot share a tier"):
        parse_config(CONFIG.replace("predicates", "proportion"))


def test_edited_weights_take_effect_at_once(cluster):
    dev, prod = flood(cluster, "dev"), flood(cluster, "prod")
    cluster.advance("10s")
    assert running(dev, prod) == [4, 12]
    weights = {keys.HIERARCHY_WEIGHTS: "1/1/1"}
    cluster.patch(cluster.get("Queue", "prod"), {"metadata": {"annotations": weights}})
    cluster.advance("10s")
    assert running(dev, prod) == [8, 8]
