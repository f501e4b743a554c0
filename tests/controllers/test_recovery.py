"""The controllers reach the same end through restarts and faults, and then write nothing."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster


def submit_a_mix(cluster):
    cluster.add_nodes(2, gpu=8)
    return [
        cluster.submit("good", pods=2, gpu=8, runs_for="20s"),
        cluster.submit("bad", pods=2, gpu=4, runs_for="20s", exit_code=1),
        cluster.submit("endless", pods=2),
        cluster.submit("huge", pods=3, gpu=8),
        cluster.submit("lost", queue="absent"),
        cluster.add_pod("solo"),
    ]


def assert_the_mix_ended_well(cluster, mix):
    assert [each.phase for each in mix] == ["Completed", "Failed", "Running", "Pending", "Pending", "Running"]
    good, bad, endless, *_ = mix
    assert (good.status["succeeded"], bad.status["failed"], endless.status["running"]) == (2, 2, 2)
    assert (good.status["version"], bad.status["version"]) == (1, 1)
    assert len(cluster.list("PodGroup")) == 3


def test_an_idle_cluster_sees_no_writes_even_after_a_restart(cluster):
    mix = submit_a_mix(cluster)
    cluster.advance("2m")
    assert_the_mix_ended_well(cluster, mix)
    written = len(cluster.writes)
    cluster.advance("1h")
    cluster.restart()
    cluster.advance("1h")
    assert cluster.writes[written:] == []


def test_a_job_that_ended_while_pumice_was_down_is_not_run_again(cluster):
    cluster.add_nodes(1)
    training = cluster.submit("training", pods=2, runs_for="1m")
    cluster.advance("5s")
    uids = [pod.uid for pod in training.pods]
    cluster.stop()
    cluster.advance("5m")
    cluster.start()
    cluster.advance("5s")
    assert (training.phase, [pod.uid for pod in training.pods]) == ("Completed", uids)


def test_a_crash_after_any_one_write_changes_no_outcome(cluster):
    submit_a_mix(cluster)
    cluster.advance("2m")
    for write in range(1, len(cluster.writes) + 1):
        crashing = Cluster(faults=Faults(crash_after_write=write))
        mix = submit_a_mix(crashing)
        crashing.advance("5m")
        assert_the_mix_ended_well(crashing, mix)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_lag_conflicts_lost_replies_and_crashes_change_no_outcome(seed):
    cluster = Cluster(faults=Faults.everything(seed))
    mix = submit_a_mix(cluster)
    cluster.advance("5m")
    cluster.inject()
    cluster.advance("5m")
    assert_the_mix_ended_well(cluster, mix)
    written = len(cluster.writes)
    cluster.advance("10m")
    assert cluster.writes[written:] == []
