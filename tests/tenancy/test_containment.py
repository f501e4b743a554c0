"""A bug that one object trips, planted here, must not stop the work on others."""

import pytest

from pumice.api import keys
from pumice.core import Options, build_core
from pumice.runtime.errands import Errands, Until
from pumice.scheduler import intake
from pumice.scheduler.actions.allocate import Allocate
from pumice.scheduler.eviction.evictor import Evictor
from pumice.scheduler.placing import placement
from pumice.scheduler.plugins.extender.payloads import Payloads
from pumice.scheduler.reports import reporter
from pumice.scheduler.state.cards import Cards
from tests.support import cards, evictions
from tests.support.cluster import Cluster
from tests.support.extender import Extender


def plant(monkeypatch, owner, name, trips):
    sound = getattr(owner, name)

    def buggy(*arguments, **options):
        result = sound(*arguments, **options)
        return 1 / 0 if trips(*arguments) else result

    monkeypatch.setattr(owner, name, buggy)


@pytest.fixture(autouse=True)
def _nodes(cluster):
    cluster.allow_errors = True
    cluster.add_nodes(1, gpu=8)


def test_a_bug_in_taking_an_object_in_is_reported_on_it_until_it_is_mended(cluster, monkeypatch):
    plant(monkeypatch, intake, "put_pod", lambda state, news, pod: "poison" in pod.labels)
    odd = cluster.add_gang("odd", labels={"poison": "yes"}, gpu=9).pods[0]
    job = cluster.submit("job", gpu=8)
    cluster.advance("10s")
    assert job.running == 1
    assert "ZeroDivisionError" in odd.annotations[keys.PROBLEM]
    cluster.patch(odd, {"metadata": {"labels": {"poison": None}}})
    cluster.advance("1s")
    assert keys.PROBLEM not in odd.annotations


def test_a_gang_that_breaks_the_cycle_is_found_told_and_tried_again(cluster, monkeypatch):
    plant(monkeypatch, placement.Placement, "place", lambda _, gang, *rest: gang.name == "c")
    gangs = {name: cluster.add_gang(name, gpu=1) for name in "abcdefgh"}
    cluster.advance("10s")
    assert [name for name, gang in gangs.items() if not gang.running] == ["c"]
    assert gangs["c"].waiting_reason == "SchedulerError"
    assert cluster.scheduler.state.nodes.total_used[keys.GPU] == 7
    monkeypatch.undo()
    cluster.advance("1m")
    assert gangs["c"].running == 1


def test_a_bug_in_explaining_a_wait_is_said_on_the_pod(cluster, monkeypatch):
    plant(monkeypatch, reporter, "explain", lambda gang, *rest: True)
    cluster.add_gang("first", gpu=8)
    second = cluster.add_gang("second", nodeSelector={"pool": "none"})
    cluster.advance("10s")
    assert "ZeroDivisionError" in second.waiting_on


def test_a_cycle_that_fails_whatever_the_gang_is_not_hidden(cluster, monkeypatch):
    plant(monkeypatch, Allocate, "run", lambda *_: True)
    cluster.allow_errors = True
    cluster.add_gang("gang")
    with pytest.raises(ZeroDivisionError):
        cluster.advance("1s")


def test_a_bug_in_what_an_errand_waits_for_is_raised_in_that_errand_alone():
    ended = []

    def errand(holds):
        try:
            yield Until(holds, 10)
        finally:
            ended.append(errands.now)

    errands = Errands("test")
    errands.start(errand(lambda: 1 / 0))
    errands.start(errand(bool))
    errands.step(0)
    assert errands.due() == 0
    errands.step(1)
    assert errands.due() == 10
    errands.step(10)
    assert ended == [1, 10]


@pytest.mark.parametrize("verb", ["jobEnqueueable", "jobReady"])
def test_a_gang_that_cannot_be_sent_to_the_extender_holds_up_no_other(cluster, monkeypatch, verb):
    plant(monkeypatch, Payloads, "job", lambda _, gang, *rest: gang.name.startswith("odd"))
    Extender(cluster, {"onSessionOpen": {}, verb: {"status": True if verb == "jobReady" else 1}})
    odd = cluster.submit("odd", gpu=4)
    cluster.advance("1s")
    sound = cluster.submit("sound", gpu=4)
    cluster.advance("10s")
    assert (odd.running, sound.running) == (0, 1)
    assert "ZeroDivisionError" in str(odd.group.status)
    assert cluster.scheduler.state.nodes.total_used[keys.GPU] == 4
    monkeypatch.undo()
    cluster.advance("2m")
    assert odd.running == 1


def test_an_eviction_that_trips_a_bug_is_called_off_and_tried_again(cluster, monkeypatch):
    plant(monkeypatch, Evictor, "_disruption", lambda *_: True)
    cluster.configure(evictions.config("preempt"))
    cluster.add_priority_class("high", 100)
    low = cluster.add_gang("low", gpu=8)
    cluster.advance("5s")
    high = cluster.add_gang("high", gpu=8, priority_class="high")
    cluster.advance("10s")
    assert (low.running, high.bound) == (1, 0)
    assert "ZeroDivisionError" in high.waiting_on
    monkeypatch.undo()
    cluster.advance("3m")
    assert high.running == 1


def test_a_bug_under_the_node_lock_leaves_the_pod_pending_and_the_node_usable(cluster, monkeypatch):
    plant(monkeypatch, Cards, "intact", lambda _, task: task.pod.name == "odd")
    cluster.configure(cards.config(VGPUEnable=True, NodeLockEnable=True))
    cluster.apply(cards.vgpu_node("a"))
    odd = cluster.add_pod("odd", extra=cards.vgpu(memory=10))
    cluster.advance("3s")
    sound = cluster.add_pod("sound", extra=cards.vgpu(memory=10))
    cluster.advance("10s")
    assert (odd.node, sound.node) == (None, "a")
    assert "ZeroDivisionError" in odd.waiting_on


def test_a_bug_in_the_metrics_stops_no_work():
    core, _ = build_core(Options())
    core.on_result = lambda *_: 1 / 0
    cluster = Cluster(core=lambda: core, allow_errors=True)
    cluster.add_nodes(1)
    job = cluster.submit("job")
    cluster.advance("10s")
    assert job.running == 1
    assert cluster.errors
