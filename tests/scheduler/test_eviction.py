import pytest

from tests.support.cluster import Cluster

CONFIG = """
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
  - plugins:
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: proportion
      - name: nodeorder
"""


@pytest.fixture
def cluster():
    cluster = Cluster(CONFIG)
    cluster.add_priority_class("high", 100)
    return cluster


def test_a_gang_of_higher_priority_takes_only_the_room_that_it_needs(cluster):
    cluster.add_nodes(4, gpu=8)
    low = cluster.add_gang("low", 32, gpu=1, min_member=1, stops_after="20s")
    cluster.advance("5s")
    high = cluster.add_gang("high", 2, gpu=4, priority_class="high")
    cluster.advance("5s")
    assert (low.running, high.running) == (24, 0)
    assert "Room is held" in high.waiting_on

    cluster.restart()
    cluster.advance("20s")
    assert (low.running, high.running) == (24, 2)


def test_nothing_is_evicted_for_a_gang_that_could_not_start(cluster):
    cluster.add_nodes(2, cpu=4)
    cluster.add_queue("a")
    cluster.add_queue("b", weight=100)
    safe = cluster.add_gang("safe", 1, cpu=4, queue="a", annotations={"volcano.sh/preemptable": "false"})
    other = cluster.add_gang("other", 1, cpu=4, queue="a")
    cluster.advance("5s")
    entitled = cluster.add_gang("entitled", 2, cpu=4, queue="b")
    cluster.advance("2m")
    assert (safe.running, other.running, entitled.running) == (1, 1, 0)


def test_a_queue_gets_its_share_back_from_a_job_that_can_spare_pods(cluster):
    cluster.add_nodes(1, cpu=11)
    cluster.add_queue("a")
    cluster.add_queue("b")
    elastic = cluster.submit("elastic", 11, min_available=1, queue="a")
    cluster.advance("5s")
    entitled = cluster.submit("entitled", 1, queue="b")
    cluster.advance("1m")
    assert (elastic.running, entitled.running) == (10, 1)
    assert sum(getattr(write.effect, "reason", "") == "Evict" for write in cluster.writes) == 2
