"""Estimated starts, compared with what the simulated cluster then does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.api import keys
from pumice.diagnosis.forecast import forecast
from pumice.diagnosis.why import diagnose
from tests.diagnosis.test_why import snapshot
from tests.support import manifests
from tests.support.cluster import Cluster


def config(actions="enqueue, allocate, backfill", first=""):
    return f"""
actions: "{actions}"
tiers:
- plugins: [{first}{{name: priority}}, {{name: gang, enablePreemptable: false}}, {{name: cdp}}]
- plugins: [{{name: predicates}}, {{name: nodeorder}}]
"""


PREEMPTING = config("enqueue, allocate, preempt, backfill")
HOLDING = config(first="{name: sla, arguments: {sla-waiting-time: 1m}}, ")


def submit(cluster, name, lasts=None, *, says=None, pods=1, gpu=8, **options):
    """It runs for `lasts`, and says so unless it `says` otherwise."""
    says = lasts if says is None else says
    spec = {"runningEstimate": says} if says else {}
    job = cluster.submit(name, pods, gpu=gpu, runs_for=lasts, stops_after="30s", job_spec=spec, **options)
    cluster.advance("2s")
    return job


def estimates(cluster, *subjects, **options):
    found = forecast([subject.object for subject in subjects], snapshot(cluster), **options)
    return [found[subject.object.uid] for subject in subjects]


def assert_they_start_as_estimated(cluster, *jobs):
    since, found = cluster.now, estimates(cluster, *jobs)
    assert [estimate.message for estimate in found if estimate.unknown] == []
    starts = {}

    def watch(stored, deleted):
        if stored.kind.api.kind == "Pod" and stored.object.spec.node_name:
            starts.setdefault(stored.object.controller.name, round(cluster.now - since))

    cluster.server.watchers.append(watch)
    cluster.advance(max(estimate.seconds for estimate in found) + 5)
    assert [starts.get(job.name) for job in jobs] == [estimate.seconds for estimate in found]
    return [estimate.seconds for estimate in found]


def test_each_job_in_line_starts_when_the_one_before_is_expected_to_end(cluster):
    cluster.add_nodes(1, gpu=8)
    submit(cluster, "running", "1h")
    jobs = submit(cluster, "next", "30m"), submit(cluster, "last")
    assert assert_they_start_as_estimated(cluster, *jobs) == [3600 - 6, 5400 - 6]


def test_a_deadline_serves_as_an_estimate_for_any_pod(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.add_pod("running", gpu=8, activeDeadlineSeconds=600)
    cluster.advance("100s")
    waiting = cluster.add_pod("lone", gpu=8)
    cluster.advance("5s")
    assert estimates(cluster, waiting)[0].seconds == 495


@pytest.mark.parametrize(
    ("says", "unknown", "which"),
    [
        ("", "NoEstimate", "has no runningEstimate"),
        ("soon", "NoEstimate", "has no usable runningEstimate"),
        ("1m", "Overrun", "has overrun its estimate"),
    ],
)
def test_an_unknown_start_names_the_job_in_the_way_and_no_bystander(cluster, says, unknown, which):
    cluster.add_nodes(1, gpu=8)
    submit(cluster, "bystander", gpu=0)
    submit(cluster, "running", "1h", says=says)
    cluster.advance("2m")
    [found] = estimates(cluster, submit(cluster, "train"))
    assert (found.time, found.unknown) == (None, unknown)
    assert found.message == f"it waits for job default/running, which {which}"


def test_a_waiting_job_with_no_estimate_hides_the_start_of_the_next(cluster):
    cluster.add_nodes(1, gpu=8)
    submit(cluster, "running", "1h")
    first, second = estimates(cluster, submit(cluster, "vague"), submit(cluster, "train"))
    assert first.seconds == 3594
    assert second.message == "it waits for job default/vague, which has no runningEstimate"


def test_a_job_that_can_never_fit_blames_nobody(cluster):
    cluster.add_nodes(1, gpu=8)
    submit(cluster, "running")
    [found] = estimates(cluster, submit(cluster, "train", pods=2))
    assert found.unknown == "Never"
    assert keys.GPU in found.message


def test_past_its_bounds_the_start_is_unknown(cluster):
    cluster.add_nodes(1, gpu=8)
    submit(cluster, "running", "9000h")
    job = submit(cluster, "train")
    assert estimates(cluster, job)[0].message == "it does not start within a year"
    assert estimates(cluster, job, patience=0)[0].message == "the simulation was stopped after 0 s of work"


def test_an_overdue_gang_is_expected_to_hold_room_against_a_small_job():
    cluster = Cluster(HOLDING)
    cluster.add_nodes(2, gpu=8)
    submit(cluster, "short", "10m")
    submit(cluster, "long", "1h")
    jobs = submit(cluster, "big", "1h", pods=2), submit(cluster, "slow", "2h"), submit(cluster, "quick", "5m")
    assert assert_they_start_as_estimated(cluster, *jobs) == [3602 - 10, 7202 - 10, 600 - 10]


def test_the_reviews_of_a_hold_do_not_hide_why_a_start_is_unknown():
    cluster = Cluster(HOLDING)
    cluster.add_nodes(2, gpu=8)
    submit(cluster, "running")
    found = estimates(cluster, submit(cluster, "big", pods=2), submit(cluster, "huge", pods=3))
    assert [estimate.unknown for estimate in found] == ["NoEstimate", "Never"]


@pytest.mark.parametrize("conf", [None, HOLDING], ids=["plain", "holding"])
def test_a_job_that_waits_for_a_reservation_to_expire_gets_that_time(conf):
    cluster = Cluster(conf)
    cluster.add_nodes(2, gpu=8)
    cluster.apply(manifests.reservation("kept", gpu=8, reservation_spec={"ttl": "1h"}))
    cluster.advance("2s")
    assert assert_they_start_as_estimated(cluster, submit(cluster, "big", pods=2)) == [3600 - 4]


def test_a_resource_quota_frees_as_pods_end():
    cluster = Cluster(config(first="{name: resourcequota}, "))
    cluster.add_nodes(3, gpu=8)
    submit(cluster, "running", "1h")
    eight = {f"requests.{keys.GPU}": "8"}
    head = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}}
    cluster.apply({**head, "spec": {"hard": eight}, "status": {"used": eight}})
    found = estimates(cluster, submit(cluster, "next", "30m"), submit(cluster, "last"))
    assert [estimate.seconds for estimate in found] == [3600 - 6, 5400 - 6]


def preemption(**victim):
    cluster = Cluster(PREEMPTING)
    cluster.add_nodes(1, gpu=8)
    cluster.add_priority_class("high", 100)
    submit(cluster, "low", **victim)
    return cluster, submit(cluster, "train", priority_class="high")


def test_a_job_that_preempts_is_told_so_and_starts_after_the_grace_period():
    cluster, job = preemption()
    found = diagnose(job.object, snapshot(cluster))
    assert (
        found.note == "It is about to start by preemption, when these pods have left: default/low-worker-0."
    )
    assert (found.remedies, found.estimated_start.seconds) == ((), 28)
    assert_they_start_as_estimated(cluster, job)


def test_a_job_that_waits_out_a_cooldown_gets_that_time():
    cluster, job = preemption(annotations={keys.COOLDOWN_TIME: "10m"})
    assert assert_they_start_as_estimated(cluster, job) == [601 + 30 - 4]


jobs = st.tuples(st.integers(1, 3), st.sampled_from([4, 8]), st.sampled_from([131, 307, 613]), st.booleans())


@settings(max_examples=30)
@given(shapes=st.lists(jobs, min_size=3, max_size=6), conf=st.sampled_from([None, PREEMPTING, HOLDING]))
def test_when_jobs_keep_their_word_each_starts_as_estimated(shapes, conf):
    cluster = Cluster(conf)
    cluster.add_nodes(3, gpu=8)
    cluster.add_priority_class("high", 100)
    submit(cluster, "first", "100s", pods=2)
    made = [
        submit(cluster, f"job-{n}", f"{lasts}s", pods=pods, gpu=gpu, priority_class="high" if high else None)
        for n, (pods, gpu, lasts, high) in enumerate(shapes)
    ]
    made.append(submit(cluster, "last", "100s", pods=3))
    waiting = [job for job in made if not any(pod.spec.get("nodeName") for pod in job.pods)]
    assert_they_start_as_estimated(cluster, *waiting)


def test_a_job_that_waits_for_a_zone_starts_when_its_window_opens():
    lender = '{name: tdm, arguments: {tdm.revocable-zone.night: "22:00-23:00"}}, {name: usage}, '
    cluster = Cluster(config("enqueue, allocate, shuffle", lender))
    cluster.add_nodes(1, gpu=8, labels={keys.REVOCABLE_ZONE: "night"})
    job = submit(cluster, "nightly", "10m", annotations={keys.REVOCABLE_ZONE: "*"})
    [estimate] = estimates(cluster, job, patience=60)
    assert estimate.time == "2026-01-01T22:00:00Z"
