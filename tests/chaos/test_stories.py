"""What the campaign has caught, each told with no more than it takes."""

from tests.support.extender import Extender

SCORES = {"prioritize": {"nodeScore": {}}}


def test_a_hold_does_not_take_the_node_of_a_gang_that_is_waiting_for_the_extender(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("line", dequeueStrategy="fifo")
    Extender(cluster, SCORES)
    first, second = (cluster.add_gang(name, gpu=8, queue="line") for name in ("first", "second"))
    cluster.advance("1s")
    assert (first.running, second.running) == (1, 0)
