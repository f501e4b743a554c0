"""What the other pods of a gang are told while it awaits its volumes or an extender."""

import pytest

from tests.support.extender import NO, YES, Extender, after
from tests.support.storage import claim, mounts, storage_class

FULL = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."


def await_volume(cluster):
    cluster.apply(storage_class("late"))
    cluster.apply(claim("a", bound=False, storageClassName="late"))


def await_extender(cluster):
    Extender(cluster, {"jobReady": after(100, YES)}, httpTimeout="200s")


def failures(pod):
    return [event.message for event in pod.events if event.reason == "FailedScheduling"]


@pytest.fixture(params=[await_volume, await_extender])
def held(request, cluster):
    """The one pod that the gang `g` needs. It holds half of the only node."""
    cluster.add_nodes(1, gpu=8)
    request.param(cluster)
    volumes = mounts("a") if request.param is await_volume else []
    return cluster.add_gang("g", gpu=4, volumes=volumes).pods[0]


@pytest.mark.parametrize("comes_after", [None, 20])
def test_a_pod_that_no_node_would_take_is_told_so(cluster, held, comes_after):
    if comes_after:
        cluster.advance(comes_after)
    spare = cluster.add_pod("spare", group="g", gpu=6)
    cluster.advance(2)
    [message] = failures(spare)
    assert message.startswith(FULL)
    assert (spare.waiting_reason, spare.waiting_on) == ("Unschedulable", message)
    cluster.advance(70)
    assert failures(spare) == [message]
    assert (held.node, failures(held)) == (None, [])
    assert not cluster.get("PodGroup", "g").object.condition("Unschedulable")


def test_its_message_follows_the_cluster(cluster, held):
    spare = cluster.add_pod("spare", group="g", gpu=6)
    cluster.advance(5)
    cluster.add_pod("other", node="node-0", schedulerName="other", cpu=64)
    cluster.advance(62)
    assert "1 Insufficient cpu" in spare.waiting_on


def test_a_pod_with_a_mistake_is_told_of_it(cluster, held):
    spare = cluster.add_pod("spare", group="g", memory="7Ei")
    cluster.advance(2)
    assert spare.waiting_reason == "Invalid"


def test_a_pod_that_fits_has_not_failed(cluster, held):
    cluster.advance(5)
    spare = cluster.add_pod("spare", group="g", gpu=4)
    cluster.advance(70)
    assert failures(spare) == []


def test_a_slow_vote_on_admission_does_not_put_off_what_the_nodes_say(cluster):
    cluster.add_nodes(1, gpu=8)
    extender = Extender(cluster, {"jobEnqueueable": after(30, {"status": 1})}, httpTimeout="60s")
    pod = cluster.add_gang("g", gpu=9, group_spec={"minResources": {"cpu": "1"}}).pods[0]
    cluster.advance(2)
    assert extender.requests("jobEnqueueable")
    assert failures(pod) == [FULL]


@pytest.mark.parametrize("spare", [{"gpu": 6}, {"memory": "7Ei"}])
def test_slow_refusals_do_not_keep_rewriting_it(cluster, spare):
    cluster.add_nodes(1, gpu=8)
    Extender(cluster, {"jobReady": after(5, NO)}, httpTimeout="10s")
    cluster.add_gang("g", gpu=4)
    pod = cluster.add_pod("spare", group="g", **spare)
    cluster.advance(10)
    assert "not ready" in pod.waiting_on
    writes = len(cluster.writes)
    cluster.advance("3m")
    assert len(cluster.writes) == writes


@pytest.mark.parametrize("reason", ["PodGroupNotFound", "QueueClosed"])
def test_a_gang_that_is_ruled_out_stops_waiting_for_its_volume_and_says_why(cluster, reason):
    cluster.add_nodes(1, gpu=8)
    await_volume(cluster)
    queue = cluster.add_queue("team")
    gang = cluster.add_gang("g", gpu=8, queue="team", volumes=mounts("a"))
    cluster.advance(20)
    pod, rival = gang.pods[0], cluster.add_gang("rival", gpu=8)
    if reason == "QueueClosed":
        cluster.patch(queue, {"status": {"state": "Closed"}})
    else:
        cluster.delete(gang)
    cluster.advance(5)
    assert (pod.waiting_reason, rival.bound) == (reason, 1)
