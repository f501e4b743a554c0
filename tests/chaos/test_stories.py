"""What the campaign has caught, each told with no more than it takes."""

from pumice.api.effects import Bind
from pumice.simulator.faults import Faults
from tests.chaos.trouble import command
from tests.support import cards
from tests.support.cluster import Cluster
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


def test_a_kept_failed_pod_holds_up_anothers_replacement_until_it_is_deleted(cluster):
    cluster.add_nodes(3, gpu=8)
    job = cluster.submit("train", 3, gpu=8)
    cluster.advance("5s")
    failed, lost, _ = job.pods
    cluster.patch(failed, {"status": {"phase": "Failed"}})
    cluster.delete(lost)
    cluster.advance("10m")
    assert [pod.phase for pod in job.pods] == ["Failed", "Pending", "Running"]
    assert job.waiting_reason == "NotEnoughTasks"
    cluster.delete(failed)
    cluster.advance("10s")
    assert job.running == 3


def test_a_dead_leaders_bind_to_a_card_that_has_been_given_away_is_taken_back():
    def play(faults):
        cluster = Cluster(cards.config(VGPUEnable="true"), faults)
        cluster.apply(cards.vgpu_node("node", cards=1))
        cluster.add_priority_class("high", 100)
        late = cluster.submit("late", extra=cards.vgpu(memory=1000))
        cluster.advance(0.5)
        urgent = cluster.add_gang("urgent", extra=cards.vgpu(memory=1000), priority_class="high")
        cluster.advance("1m")
        return cluster, late, urgent

    bind = 1 + [type(write.effect) for write in play(Faults())[0].writes].index(Bind)
    cluster, late, urgent = play(Faults(crash_before_write=bind, orphaned_writes=1))
    assert (late.running, urgent.running) == (0, 1)
    assert any("GPU card that was taken" in getattr(w.effect, "message", "") for w in cluster.writes)
