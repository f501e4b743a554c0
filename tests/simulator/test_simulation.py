import logging

import pytest

from pumice.api.effects import ConfirmGone, Create, Delete, Patch, Together, WakeAt
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup
from pumice.simulator.faults import Faults
from pumice.simulator.simulation import Livelock
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.toys import bind_blindly, scripted


def label(pod, name):
    return Patch(pod, {"metadata": {"labels": {name: ""}}})


def once(steps, faults=None):
    """A cluster whose controller runs one chain for the pod `a`, and the failures that it then hears of."""
    failures, started = [], []

    def decide(pod, now, failure):
        if failure:
            failures.append(failure)
        if pod.name != "a" or started:
            return []
        started.append(now)
        return steps(pod)

    cluster = Cluster(core=scripted(decide), faults=faults)
    return cluster, cluster.add_pod("a"), failures


def test_a_chain_stops_after_the_step_that_failed():
    cluster, pod, failures = once(
        lambda pod: [label(pod, "1"), Together([ConfirmGone(pod), label(pod, "2")]), label(pod, "3")]
    )
    cluster.advance("1s")
    assert list(pod.labels) == ["1", "2"]
    assert [(type(failure.request), failure.status) for failure in failures] == [(ConfirmGone, 409)]


@pytest.mark.parametrize(
    ("faults", "status", "applied"),
    [
        (Faults(server_errors=1), 503, False),
        (Faults(throttling=1), 429, False),
        (Faults(conflicts=1), 409, False),
        (Faults(lost_replies=1), 0, True),
    ],
)
def test_only_a_write_whose_reply_is_lost_happens_all_the_same(faults, status, applied):
    cluster, pod, failures = once(
        lambda pod: [Patch(pod, {"metadata": {"labels": {"x": ""}}}, guarded=True)], faults
    )
    cluster.advance("1s")
    assert [failure.status for failure in failures] == [write.status for write in cluster.writes] == [status]
    assert ("x" in pod.labels) is applied


@pytest.mark.parametrize(
    ("faults", "kind"),
    [
        (Faults(late_writes=1), "late write"),
        (Faults(crash_before_write=1, orphaned_writes=1), "orphaned write"),
    ],
)
def test_a_late_write_lands_after_its_sender_has_given_up_or_died(faults, kind):
    cluster, pod, _ = once(lambda pod: [Patch(pod, {"metadata": {"labels": {"x": ""}}})], faults)
    cluster.advance()
    cluster.stop()
    assert "x" not in pod.labels
    cluster.advance(faults.staleness)
    assert "x" in pod.labels
    assert cluster.simulation.link.injected == {kind: 1}


@pytest.mark.parametrize(("ours", "statuses"), [(True, []), (False, [409])])
def test_creating_what_exists_succeeds_only_under_the_same_controller(ours, statuses):
    def child(pod):
        return {"metadata": {"name": "child", "namespace": "default", "ownerReferences": [pod.as_owner()]}}

    cluster, pod, failures = once(lambda pod: [Create(PodGroup, child(pod))])
    cluster.server.create(PodGroup, child((pod if ours else cluster.add_pod("other")).object))
    cluster.advance("1s")
    assert [failure.status for failure in failures] == statuses


def test_deleting_what_is_gone_succeeds_and_spares_its_namesake():
    cluster, pod, failures = once(lambda pod: [Delete(Pod.named("default", "a", "earlier")), label(pod, "x")])
    cluster.advance("1s")
    assert (list(pod.labels), failures) == (["x"], [])


@pytest.mark.parametrize(
    ("faults", "done"), [(Faults(crash_before_write=2), ["1"]), (Faults(crash_after_write=2), ["1", "2"])]
)
def test_a_crash_at_a_chosen_write_cuts_the_chain_there_and_happens_once(faults, done):
    cluster = Cluster(
        core=scripted(lambda pod, *_: [label(pod, name) for name in "123" if name not in pod.labels]),
        faults=faults,
    )
    pod = cluster.add_pod("a")
    cluster.advance()
    assert list(pod.labels) == done
    cluster.advance("1s")
    assert (list(pod.labels), len(cluster.writes), cluster.simulation.crashes) == (["1", "2", "3"], 3, 1)


def test_pods_keep_running_through_an_outage_and_pumice_catches_up():
    cluster = Cluster(core=scripted(bind_blindly))
    cluster.add_nodes(1)
    early = cluster.add_pod("early", runs_for="1m")
    cluster.advance("1s")
    cluster.stop()
    late = cluster.add_pod("late")
    cluster.advance("1h")
    assert (early.phase, late.node) == ("Succeeded", None)
    cluster.start()
    cluster.advance()
    assert late.phase == "Running"


def test_a_seed_gives_the_same_run_every_time():
    def run(seed):
        cluster = Cluster(core=scripted(bind_blindly), faults=Faults.everything(seed))
        cluster.add_nodes(1)
        gang = cluster.add_gang("g", 50)
        cluster.advance("5m")
        assert gang.running == 50
        return cluster.writes

    assert run(1) == run(1) != run(2)


def test_a_lagging_watch_keeps_its_order():
    seen = []
    cluster = Cluster(
        core=scripted(lambda pod, *_: seen.append(int(pod.labels["n"])) or []), faults=Faults(watch_lag=5)
    )
    for number in range(50):
        cluster.apply(manifests.pod("a", labels={"n": str(number)}))
        cluster.advance(0.1)
    assert seen[-1] < 49
    cluster.advance("5s")
    assert seen == sorted(seen)
    assert seen[-1] == 49


def test_a_core_that_never_rests_is_a_livelock_with_the_culprit_named():
    cluster = Cluster(core=scripted(lambda pod, now, failure: [WakeAt(now)]))
    cluster.add_pod("a")
    with pytest.raises(Livelock, match="scripted"):
        cluster.advance("1s")


def test_an_error_in_the_log_fails_the_test():
    cluster = Cluster(core=scripted(lambda *_: logging.getLogger("pumice.toy").error("oh no") or []))
    cluster.add_pod("a")
    with pytest.raises(AssertionError, match="oh no"):
        cluster.advance()


@pytest.mark.parametrize("subresource", ["", "status"])
def test_a_patch_that_meets_a_namesake_is_a_conflict(subresource):
    cluster, _, failures = once(lambda pod: [Patch(gone, {"status": {"state": "Closed"}}, subresource)])
    gone = cluster.add_queue("q").object
    cluster.delete(cluster.get("Queue", "q"))
    namesake = cluster.add_queue("q")
    cluster.advance("1s")
    assert ([failure.status for failure in failures], namesake.status) == ([409], {})
