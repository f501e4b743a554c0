import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.api.effects import Delete, Patch, WakeAt
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.toys import scripted


def count_to_five(pod, now, failure):
    count = int(pod.labels.get("count", 0))
    return [Patch(pod, {"metadata": {"labels": {"count": str(count + 1)}}})] if count < 5 else []


def delete_it(pod, now, failure):
    return [] if pod.terminating else [Delete(pod)]


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([(count_to_five, 5), (delete_it, 1)]))
def test_no_write_is_repeated_however_far_the_cache_lags(seed, case):
    decide, writes = case
    cluster = Cluster(core=scripted(decide), faults=Faults(seed, watch_lag=5, write_delay=1))
    cluster.add_pod("a", node="node-0", stops_after="10s")
    cluster.advance("2m")
    assert len(cluster.writes) == writes


def test_retries_slow_down_to_one_in_thirty_seconds_and_know_what_failed():
    failures = []

    def decide(pod, now, failure):
        failures.append(failure and failure.status)
        return count_to_five(pod, now, failure)

    cluster = Cluster(core=scripted(decide))
    cluster.refuse(lambda request: 503)
    pod = cluster.add_pod("a")
    cluster.advance("3m")
    gaps = [after.time - before.time for before, after in itertools.pairwise(cluster.writes)]
    assert gaps[:3] + gaps[-2:] == pytest.approx([0.05, 0.1, 0.2, 30, 30], abs=1e-3)
    assert failures[:2] == [None, 503]

    cluster.refuse(None)
    cluster.patch(pod, {"metadata": {"labels": {"news": "cuts-the-wait-short"}}})
    cluster.advance("1s")
    assert (pod.labels["count"], failures[-1]) == ("5", None)


def test_a_key_is_woken_at_the_earliest_time_that_it_asked_for():
    def decide(pod, now, failure):
        return [Delete(pod)] if now >= pod.created + 60 else [WakeAt(now + 600), WakeAt(pod.created + 60)]

    cluster = Cluster(core=scripted(decide))
    pod = cluster.add_pod("a")
    cluster.advance("59s")
    assert pod.exists
    cluster.advance("1s")
    assert not pod.exists


def test_an_object_that_trips_a_bug_is_retried_and_stops_no_other():
    cluster = Cluster(core=scripted(count_to_five), allow_errors=True)
    cluster.add_pod("bad", labels={"count": "many"})
    good = cluster.add_pod("good")
    cluster.advance("1s")
    assert good.labels["count"] == "5"
    assert len(cluster.errors) > 1
    assert all("could not reconcile default/bad" in error for error in cluster.errors)


def test_a_key_whose_writes_never_settle_is_slowed_down():
    def count_for_ever(pod, now, failure):
        return [Patch(pod, {"metadata": {"labels": {"count": str(int(pod.labels.get("count", 0)) + 1)}}})]

    cluster = Cluster(core=scripted(count_for_ever))
    cluster.add_pod("a")
    cluster.advance("2.5s")
    assert len(cluster.writes) == 300
