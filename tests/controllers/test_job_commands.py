"""Commands, and how long a finished Job is kept."""

import pytest

from pumice.simulator.faults import Faults
from tests.controllers.stories import (
    History,
    assert_quiet,
    command,
    end,
    on,
    pod,
    replaced,
    retries,
    said,
    start,
    uids,
)
from tests.support.cluster import Cluster


@pytest.mark.parametrize(
    ("action", "phases"),
    [
        ("AbortJob", ["Aborting", "Aborted"]),
        ("TerminateJob", ["Terminating", "Terminated"]),
        ("CompleteJob", ["Completing", "Completed"]),
        ("RestartJob", ["Restarting", "Pending", "Running"]),
    ],
)
def test_a_command_is_obeyed_and_deleted_and_sets_off_no_policy(cluster, action, phases):
    job = start(cluster, on("*", "TerminateJob"), stops_after="5s")
    history, issued = History(cluster), command(cluster, action)
    cluster.advance(20)
    assert (history.phases, history.transitions[0].terminating) == (phases, 3)
    assert (issued.exists, retries(job), len(said(job, "CommandIssued"))) == (False, 0, 1)
    assert_quiet(cluster)


@pytest.mark.parametrize("pause", [None, 1, 20])
def test_suspending_and_resuming_spends_no_retry(cluster, pause):
    job = start(cluster, on("PodEvicted", "TerminateJob"), stops_after="5s")
    for _ in range(4):
        before = uids(job)
        command(cluster, "AbortJob")
        if pause:
            cluster.advance(pause)
        command(cluster, "ResumeJob")
        cluster.advance(20)
        assert (job.phase, job.running, len(replaced(job, before)), retries(job)) == ("Running", 3, 3, 0)


def test_a_resume_runs_failed_pods_again_and_keeps_succeeded_ones(cluster):
    job = start(cluster, on("PodFailed", "AbortJob"))
    before = uids(job)
    end(cluster, 0, 0)
    end(cluster, 1, 1)
    cluster.advance(5)
    assert (job.phase, job.status["succeeded"], job.status["failed"]) == ("Aborted", 1, 1)
    command(cluster, "ResumeJob")
    cluster.advance(5)
    assert (job.phase, job.running, replaced(job, before)) == ("Running", 2, ["worker-1", "worker-2"])


def test_a_job_can_be_aborted_while_it_restarts(cluster):
    job = start(cluster, on("PodFailed", "RestartJob"), stops_after="20s")
    end(cluster, 0, 1)
    cluster.advance(5)
    assert job.phase == "Restarting"
    command(cluster, "AbortJob")
    cluster.advance("1m")
    assert (job.phase, job.pods) == ("Aborted", [])


@pytest.mark.parametrize("action", ["ResumeJob", "RestartPod", "Explode"])
def test_a_command_that_does_not_apply_says_so_and_hides_no_eviction(cluster, action):
    job = start(cluster, on("PodEvicted", "RestartJob"))
    issued = command(cluster, action)
    cluster.delete(pod(cluster, 0), grace=0)
    cluster.advance(5)
    assert (issued.exists, len(said(job, "CommandIgnored")), retries(job)) == (False, 1, 1)


def test_a_finished_job_ignores_commands(cluster):
    job = start(cluster, runs_for="1s")
    issued = [command(cluster, action) for action in ("RestartJob", "ResumeJob")]
    cluster.advance(5)
    assert (job.phase, [each.exists for each in issued]) == ("Completed", [False, False])


def test_a_command_does_not_lie_in_wait_for_a_job(cluster):
    issued = command(cluster, "AbortJob")
    cluster.advance(5)
    assert (issued.exists, start(cluster).phase) == (False, "Running")


@pytest.mark.parametrize(
    ("action", "kept"), [("CompleteJob", False), ("TerminateJob", False), ("AbortJob", True)]
)
def test_a_finished_job_goes_after_its_ttl_and_a_suspended_one_stays(cluster, action, kept):
    job = start(cluster, spec={"ttlSecondsAfterFinished": 60})
    end(cluster, 0, 0)
    command(cluster, action)
    cluster.advance(30)
    cluster.restart()
    cluster.advance(29)
    assert job.exists
    cluster.advance(2)
    assert (job.exists, bool(cluster.list("Pod"))) == (kept, kept)


@pytest.mark.parametrize("write", range(1, 13))
def test_a_resume_brings_back_the_service_wherever_the_suspension_was_cut_short(write):
    cluster = Cluster()
    job = start(cluster, pods=1, spec={"plugins": {"svc": []}})
    cluster.inject(Faults(crash_after_write=len(cluster.writes) + write))
    command(cluster, "AbortJob")
    cluster.advance(0.5)
    command(cluster, "ResumeJob")
    cluster.advance(10)
    assert (job.running, len(cluster.list("Service")), len(cluster.list("ConfigMap"))) == (1, 1, 1)
