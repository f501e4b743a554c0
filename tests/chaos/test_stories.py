"""What the campaign has caught, each told with no more than it takes."""

from tests.chaos.trouble import command
from tests.support.extender import Extender

SCORES = {"prioritize": {"nodeScore": {}}}


def test_a_hold_does_not_take_the_node_of_a_gang_that_is_waiting_for_the_extender(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("line", dequeueStrategy="fifo")
    Extender(cluster, SCORES)
    first, second = (cluster.add_gang(name, gpu=8, queue="line") for name in ("first", "second"))
    cluster.advance("1s")
    assert (first.running, second.running) == (1, 0)


def test_a_command_for_a_deleted_job_spares_the_next_job_of_that_name(cluster):
    cluster.add_nodes(1)
    old = cluster.submit("train")
    cluster.advance("5s")
    cluster.stop()
    order = cluster.apply(command(old, "TerminateJob"))
    cluster.advance("1s")
    cluster.delete(old)
    new = cluster.submit("train")
    cluster.start()
    cluster.advance("5s")
    assert (new.phase, order.exists, order.reasons) == ("Running", False, ["CommandIgnored"])
