"""Nodes that are lent by the clock. The simulator starts at midnight, UTC."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pumice.api import keys
from pumice.api.effects import Delete, Patch, Record
from pumice.api.eviction_counts import read_counts
from pumice.scheduler.plugins.tdm.windows import parse_window
from pumice.simulator.faults import Faults
from tests.support.evictions import EXEMPT
from tests.support.shuffle import (
    ANY_ZONE,
    config,
    effects,
    lent,
    shuffled,
    tdm,
    told,
)


def annotate(cluster, target, notes):
    cluster.patch(target, {"metadata": {"annotations": notes}})


@pytest.mark.parametrize(
    ("window", "now", "is_open", "until"),
    [
        ("10:00-21:00", "01-01T09:59", False, "01-01T10:00"),
        ("10:00-21:00", "01-01T21:00", False, "01-02T10:00"),
        (" 22:00 - 6:00 ", "01-01T00:30", True, "01-01T06:00"),
        ("22:00-6:00", "01-01T22:00", True, "01-02T06:00"),
        ("0:00-23:59", "01-01T23:59:30", True, "01-02T00:00"),
        ("7:00-7:00", "01-01T07:00", True, "01-02T07:00"),
        ("22:00-6:00", "03-28T23:00", True, "03-29T06:00"),  # The clocks go forward in this night.
        ("2:30-3:00", "03-29T01:00", False, "03-30T02:30"),
    ],
)
def test_windows_go_by_the_local_clock(window, now, is_open, until):
    zone = ZoneInfo("Europe/Berlin")
    now, until = (datetime.fromisoformat(f"2026-{t}").replace(tzinfo=zone).timestamp() for t in (now, until))
    assert parse_window(window).at(now, zone) == (is_open, until)


def test_a_gang_starts_when_the_window_opens_and_leaves_when_it_closes():
    cluster = lent(config(tdm("22:00-2:00")), time_zone=ZoneInfo("Asia/Kolkata"))  # 16:30 to 20:30, UTC
    job, plain = cluster.submit("job", 2, annotations=ANY_ZONE), cluster.submit("plain")
    cluster.advance("16h29m59s")
    assert "1 node(s) were in a revocable zone outside its window" in job.waiting_on
    cluster.advance("1s")
    assert job.bound == 2
    cluster.advance("3h59m59s")
    assert (job.running, shuffled(cluster)) == (2, [])
    assert "1 node(s) were revocable, which the pod does not accept" in plain.waiting_on
    cluster.advance("1m")
    assert (job.bound, len(shuffled(cluster))) == (0, 2)
    events = (each for each in effects(cluster) if isinstance(each, Record) and each.reason == "Evict")
    message = next(events).message
    assert 'shuffle (tdm): the window of revocable zone "night" is over' in message
    assert {each.cause.plugin for each in effects(cluster) if isinstance(each, Delete)} == {"tdm"}
    assert job.status.get("retryCount", 0) == 0


def test_only_pods_that_say_so_get_revocable_nodes_and_they_prefer_them():
    cluster = lent(cpu=4)
    cluster.add_node("own")
    cluster.add_node("typo", labels={keys.REVOCABLE_ZONE: "nihgt"})
    notes = [ANY_ZONE, {keys.PREEMPTABLE: "true"}, {}, EXEMPT, {keys.REVOCABLE_ZONE: "night"}]
    jobs = [cluster.submit(f"job-{n}", annotations=each) for n, each in enumerate(notes)]
    lost = cluster.submit("lost", annotations=ANY_ZONE, nodeSelector={"kubernetes.io/hostname": "typo"})
    cluster.advance("1m")
    assert [job.pods[0].node for job in jobs] == ["lent", "lent", "own", "own", "own"]
    assert "1 node(s) were in a revocable zone that has no window" in lost.waiting_on


def test_an_idle_cluster_gets_no_writes_even_with_a_pod_that_cannot_go():
    cluster = lent()
    job = cluster.submit("job", annotations=ANY_ZONE | EXEMPT)
    cluster.advance("70m")
    writes = len(cluster.writes)
    cluster.advance("22h")
    assert (job.running, len(cluster.writes)) == (1, writes)
    [message] = told(job)
    assert keys.PREEMPTABLE in message


def test_surplus_goes_one_pod_a_period_and_then_the_gang_goes_whole():
    cluster = lent(cpu=3)
    cluster.add_node("own", cpu=1)
    job = cluster.submit("job", 4, min_available=2, annotations=ANY_ZONE)
    cluster.advance("59m30s")
    counts = []
    for _ in range(3):
        cluster.advance("1m")
        counts.append(len(shuffled(cluster)))
    assert (counts, job.bound) == ([1, 2, 4], 0)


def test_the_gang_plugin_can_be_switched_off_for_shuffle():
    cluster = lent(config(tdm(), gang="{name: gang, enabledVictim: false}"))
    cluster.invariants.enabled.discard("gangs")
    cluster.submit("job", 3, annotations=ANY_ZONE)
    cluster.advance("1h10s")
    assert len(shuffled(cluster)) == 1


def test_one_protected_member_keeps_a_whole_gang():
    cluster = lent()
    job = cluster.submit("job", 3, annotations=ANY_ZONE)
    cluster.advance("1m")
    annotate(cluster, job.pods[1], EXEMPT)
    cluster.advance("2h")
    assert (job.running, shuffled(cluster)) == (3, [])


@pytest.mark.parametrize(
    ("notes", "at_once", "at_last"),
    [
        ({keys.JDB_MAX_UNAVAILABLE: "2"}, 2, 2),
        ({keys.JDB_MAX_UNAVAILABLE: "50%"}, 3, 3),
        ({keys.JDB_MIN_AVAILABLE: "1"}, 4, 4),
        ({keys.JDB_MIN_AVAILABLE: "7"}, 0, 0),
        ({keys.JDB_MIN_AVAILABLE: "half"}, 0, 0),
        ({}, 1, 5),
    ],
)
def test_a_jobs_budget_sets_the_pace_and_the_limit(notes, at_once, at_last):
    cluster = lent()
    job = cluster.submit("job", 5, min_available=1, annotations=ANY_ZONE)
    cluster.advance("1m")
    annotate(cluster, job.group, notes)
    cluster.advance("59m10s")
    assert len(shuffled(cluster)) == at_once
    cluster.advance("10m")
    assert len(shuffled(cluster)) == at_last
    cluster.add_node("own")
    cluster.advance("10m")
    assert ("lent" in job.nodes) == (at_last == 0)


def test_a_cooldown_delays_and_the_cap_ends_nightly_evictions():
    cluster = lent()
    notes = ANY_ZONE | {keys.COOLDOWN_TIME: "90m", keys.MAX_COOLDOWN_TIMES: "1"}
    job = cluster.submit("job", annotations=notes)
    cluster.advance("90m")
    assert (job.running, keys.COOLDOWN_TIME in told(job)[0]) == (1, True)
    cluster.advance("2m")
    assert job.bound == 0
    log = effects(cluster)
    counted = [n for n, each in enumerate(log) if keys.EVICTION_COUNTS in str(getattr(each, "body", ""))]
    touched = [n for n, each in enumerate(log) if "DisruptionTarget" in str(getattr(each, "body", ""))]
    assert counted[0] < touched[0]
    cluster.restart()
    cluster.advance("26h")
    assert (job.running, len(shuffled(cluster))) == (1, 1)
    assert keys.MAX_COOLDOWN_TIMES in told(job)[-1]


def test_nothing_is_evicted_while_its_count_cannot_be_stored():
    cluster = lent()
    job = cluster.submit("job", annotations=ANY_ZONE | {keys.MAX_COOLDOWN_TIMES: "3"})
    cluster.refuse(lambda r: 403 if isinstance(r, Patch) and keys.EVICTION_COUNTS in str(r.body) else None)
    cluster.advance("65m")
    assert (job.running, shuffled(cluster)) == (1, [])
    cluster.refuse(None)
    cluster.advance("2m")
    assert (job.bound, [count.evictions for count in read_counts(job.object).values()]) == (0, [1])


def test_a_pod_that_cannot_be_deleted_keeps_its_room_and_shields_no_sibling():
    cluster = lent()
    job = cluster.submit("job", 2, min_available=1, annotations=ANY_ZONE)
    cluster.refuse(lambda r: 403 if isinstance(r, Delete) and r.target.name.endswith("-1") else None)
    cluster.advance("65m30s")
    assert [pod.node for pod in job.pods if pod.node] == ["lent"]
    assert cluster.scheduler.state.releasing == 0


@pytest.mark.parametrize("seed", range(2))
def test_the_zone_empties_under_faults_and_the_cap_holds(seed):
    cluster = lent(config(tdm("1:45-1:00")), faults=Faults.everything(seed))
    notes = ANY_ZONE | {keys.MAX_COOLDOWN_TIMES: "1"}
    jobs = [cluster.submit(f"job-{n}", 3, min_available=n, annotations=notes) for n in (1, 3)]
    cluster.advance("90m")
    cluster.inject()
    cluster.advance("10m")
    assert [job.bound for job in jobs] == [0, 0]
    cluster.advance("10m")
    cluster.configure(config(tdm("0:00-1:00")))
    cluster.advance("10m")
    assert [job.running for job in jobs] == [3, 3]


def test_only_firm_pods_preempt_and_only_on_ordinary_nodes_within_budgets():
    cluster = lent(config(tdm(), "{name: gang, enablePreemptable: false}", "allocate, preempt"), cpu=1)
    cluster.add_node("own", cpu=2)
    filler = cluster.submit("filler", 3, min_available=1, annotations=ANY_ZONE)
    cluster.advance("1m")
    annotate(cluster, filler.group, {keys.JDB_MAX_UNAVAILABLE: "1"})
    plain = cluster.submit("plain")
    cluster.advance("1m")
    assert (filler.running, "tdm, which lets only pods with" in plain.waiting_on) == (3, True)
    cluster.delete(plain)
    first, second = cluster.submit("first", annotations=EXEMPT), cluster.submit("second", annotations=EXEMPT)
    cluster.advance("2m")
    assert (first.pods[0].node, second.bound, "lent" in filler.nodes) == ("own", 0, True)
    annotate(cluster, filler.group, {keys.JDB_MAX_UNAVAILABLE: "2"})
    cluster.advance("5s")
    assert (second.pods[0].node, "lent" in filler.nodes) == ("own", True)
