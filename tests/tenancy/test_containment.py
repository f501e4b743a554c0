"""A bug that one object trips, planted here, must not stop the work on others."""

import pytest

from pumice.api import keys
from pumice.scheduler import intake, placement
from pumice.scheduler.actions.allocate import Allocate
from pumice.scheduler.reports import reporter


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
    plant(monkeypatch, intake.Intake, "_pod", lambda _, pod, *rest: "poison" in pod.labels)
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
