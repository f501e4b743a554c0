"""A running gang that loses a member gets its room back."""

import pytest


@pytest.mark.parametrize("rival_queue", ["default", "other"])
@pytest.mark.parametrize("stops_after", ["0s", "20s"])
def test_a_job_gets_its_slot_back_ahead_of_waiting_pods(cluster, rival_queue, stops_after):
    cluster.add_nodes(2, gpu=1)
    cluster.add_queue("other")
    job = cluster.submit("job", 2, gpu=1, stops_after=stops_after)
    cluster.advance(5)
    rivals = [cluster.add_gang(f"rival{n}", gpu=1, queue=rival_queue) for n in range(2)]
    cluster.advance(5)
    lost = job.pods[0].uid
    cluster.delete(job.pods[0])
    cluster.advance(25)
    assert job.running == 2
    assert job.pods[0].uid != lost
    assert [rival.bound for rival in rivals] == [0, 0]


@pytest.fixture
def bereft(cluster):
    """A gang of two that has just lost a member, and a rival for its GPU."""
    cluster.add_nodes(2, gpu=1)
    gang = cluster.add_gang("g", 2, gpu=1)
    cluster.advance(5)
    rival = cluster.add_gang("rival", gpu=1)
    cluster.delete(gang.pods[0], grace=0)
    cluster.advance(10)
    return gang, rival


def test_the_room_is_kept_for_a_replacement_that_comes_late(cluster, bereft):
    gang, rival = bereft
    assert "1 node(s) were held for another gang" in rival.waiting_on
    assert gang.phase == "Unknown"
    cluster.add_pod("replacement", group="g", gpu=1)
    cluster.advance(2)
    assert (gang.running, gang.phase, rival.bound) == (2, "Running", 0)


def test_room_that_nobody_comes_for_is_given_up_and_the_survivor_is_left_alone(cluster, bereft):
    gang, rival = bereft
    cluster.advance(25)
    assert rival.bound == 1
    cluster.advance(5)
    before = len(cluster.writes)
    cluster.restart()
    cluster.advance("5m")
    assert (gang.running, gang.phase, cluster.writes[before:]) == (1, "Unknown", [])


def test_the_room_is_freed_at_once_when_the_rest_of_the_gang_goes(cluster, bereft):
    gang, rival = bereft
    pair = cluster.add_gang("pair", gpu=1)
    cluster.delete(gang.pods[0], grace=0)
    cluster.advance()
    assert (rival.bound, pair.bound) == (1, 1)


def test_a_lowered_capability_holds_for_a_replacement_too(cluster, bereft):
    gang, _ = bereft
    cluster.add_queue("default", capability={"nvidia.com/gpu": "1"})
    replacement = cluster.add_pod("replacement", group="g", gpu=1)
    cluster.advance(5)
    assert (gang.bound, replacement.waiting_reason) == (1, "QuotaExceeded")


def test_a_closed_queue_still_replaces_members(cluster, bereft):
    gang, _ = bereft
    cluster.patch(cluster.get("Queue", "default"), {"status": {"state": "Closed"}})
    cluster.add_pod("replacement", group="g", gpu=1)
    cluster.advance(1)
    assert gang.bound == 2


def test_kept_room_and_newly_freed_room_add_up(cluster):
    cluster.add_nodes(4, gpu=1)
    gang, other = cluster.add_gang("g", 3, gpu=1), cluster.add_gang("other", gpu=1)
    cluster.advance(5)
    cluster.add_nodes(1, gpu=1, cpu="100m")  # Keeps the queue's share out of it.
    cluster.delete(cluster.get("Node", gang.pods[0].node))
    for index, pod in enumerate(gang.pods[:2]):
        cluster.delete(pod, grace=0)
        cluster.add_pod(f"new-{index}", group="g", gpu=1)
    cluster.advance(2)
    assert gang.bound == 1
    cluster.delete(other.pods[0], grace=0)
    cluster.advance(1)
    assert gang.bound == 3
