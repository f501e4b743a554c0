"""Policies with a timeout: when they fire, and what cancels them."""

import pytest

from pumice.api.effects import Create, Patch
from pumice.api.kubernetes.configuration import ConfigMap
from pumice.api.kubernetes.pod import Pod
from tests.controllers.stories import (
    assert_quiet,
    command,
    cordon,
    crash_loop,
    end,
    on,
    pod,
    replaced,
    retries,
    said,
    start,
    uids,
    unstick,
)
from tests.support.manifests import task

ESCALATION = on("PodFailed", "RestartPod"), on("PodEvicted", "RestartJob", "10m")


def lose_a_pod_for_good(cluster):
    cordon(cluster)
    cluster.delete(pod(cluster, 0))


def start_with_refused_host_lists(cluster, policy):
    def refusal(request):
        return 403 if isinstance(request, Patch) and isinstance(request.target, ConfigMap) else None

    job = start(cluster, policy, spec={"plugins": {"svc": []}})
    cluster.refuse(refusal)
    cluster.patch(job, {"spec": {"tasks": [job.spec["tasks"][0] | {"replicas": 4}]}})
    cluster.advance("1m")
    return job


def test_stuck_pods_are_replaced_and_a_running_one_is_left_alone(cluster):
    job = start(cluster, on("PodPending", "RestartPod", "10s"), starts_after="never")
    before = uids(job)
    unstick(cluster, 1)
    cluster.advance(4.9)
    assert (job.bound, replaced(job, before)) == (3, [])
    cluster.advance(1.1)
    assert replaced(job, before) == ["worker-0", "worker-2"]
    second = uids(job)
    cluster.advance(9.9)
    assert uids(job) == second
    unstick(cluster, 0, 2)
    cluster.advance("1m")
    assert (job.phase, uids(job)) == ("Running", second)
    assert_quiet(cluster)


def test_a_pod_that_is_stuck_every_time_fails_the_job(cluster):
    job = start(cluster, on("PodPending", "RestartPod", "10s"), pods=1, starts_after="never")
    cluster.advance("1m")
    assert (job.phase, job.status["state"]["reason"], job.pods) == ("Failed", "MaxRetryReached", [])


def test_pod_pending_means_nothing_without_a_timeout(cluster):
    job = start(cluster, on("*", "AbortJob"), starts_after="1m")
    cluster.advance("2m")
    assert job.phase == "Running"


@pytest.mark.parametrize("offset", [0, 0.3])
@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("PodFailed", lambda cluster: end(cluster, 0, 1)),
        (9, lambda cluster: end(cluster, 0, 9)),
        ("PodEvicted", lose_a_pod_for_good),
        ("Unknown", lose_a_pod_for_good),
        ("TaskFailed", lambda cluster: crash_loop(cluster, 0, 3)),
        ("TaskCompleted", lambda cluster: end(cluster, 0, 0)),
    ],
)
def test_a_timer_is_never_early_and_hardly_late_even_across_a_restart(cluster, event, cause, offset):
    job = start(cluster, on(event, "AbortJob", "30s"), tasks=[task("ps"), task()])
    cluster.advance(offset)
    cause(cluster)
    cluster.advance(15)
    cluster.restart()
    cluster.advance(14.9)
    assert job.phase in ("Pending", "Running")
    cluster.advance(3 if event == "Unknown" else 1)  # The scheduler takes a moment to call it that.
    assert job.phase == "Aborted"
    armed, fired = said(job, "ExecuteAction")
    assert armed.startswith("Execute action AbortJob after 30s: ")
    assert fired.startswith("Start to execute action AbortJob: ")
    assert said(job, "ActionCancelled") == []


def test_an_evicted_pod_comes_back_at_once_and_cancels_the_restart(cluster):
    job = start(cluster, on("PodEvicted", "RestartJob", "1m"), starts_after="3s")
    before = uids(job)
    cluster.delete(pod(cluster, 0))
    cluster.advance(1)
    assert (replaced(job, before), said(job, "ActionCancelled")) == (["worker-0"], [])
    cluster.advance("5m")
    assert (replaced(job, before), retries(job)) == (["worker-0"], 0)
    assert said(job, "ActionCancelled") == [
        "Cancelled action RestartJob, which was set because pod train-worker-0 was evicted"
    ]


@pytest.mark.parametrize("action", ["RestartPod", "RestartJob"])
def test_a_failed_pod_that_is_replaced_by_hand_cancels_its_timer(cluster, action):
    job = start(cluster, on("PodFailed", action, "1m"), starts_after="3s")
    end(cluster, 0, 1)
    cluster.advance(10)
    cluster.delete(pod(cluster, 0))
    cluster.advance(1)
    before = uids(job)
    cluster.advance("5m")
    assert (uids(job), len(said(job, "ExecuteAction")), len(said(job, "ActionCancelled"))) == (before, 1, 1)


def test_one_recovered_pod_does_not_cancel_the_timer_of_another(cluster):
    job = start(cluster, on("PodPending", "AbortJob", "1m"), starts_after="never")
    unstick(cluster, 0, 1)
    cluster.advance("1m")
    assert job.status["state"]["message"] == "AbortJob: pod train-worker-2 is pending (1m passed)"


def test_each_pod_has_its_own_deadline(cluster):
    job = start(cluster, on("PodFailed", "RestartPod", "30s"))
    before = uids(job)
    end(cluster, 0, 1)
    cluster.advance(20)
    end(cluster, 1, 1)
    cluster.advance(29)
    assert replaced(job, before) == ["worker-0"]
    cluster.advance(2)
    assert replaced(job, before) == ["worker-0", "worker-1"]


def test_a_wider_restart_ends_the_timers_of_the_pods_that_it_covers(cluster):
    job = start(cluster, on(1, "RestartPod", "30s"), on(2, "RestartTask"))
    end(cluster, 0, 1)
    cluster.advance(5)
    end(cluster, 1, 2)
    cluster.advance(5)
    before = uids(job)
    cluster.advance("5m")
    assert (uids(job), job.running, len(said(job, "ActionCancelled"))) == (before, 3, 1)


def test_a_repeated_eviction_keeps_the_first_deadline(cluster):
    job = start(cluster, on("PodEvicted", "AbortJob", "30s"))
    for _ in range(3):
        lose_a_pod_for_good(cluster)
        cluster.advance(10)
    assert job.phase == "Aborted"


@pytest.mark.parametrize("recovers", [True, False])
def test_the_job_restarts_only_if_the_replacement_does_not_run_in_time(cluster, recovers):
    job = start(cluster, *ESCALATION)
    before = uids(job)
    cordon(cluster)
    end(cluster, 0, 1)
    cluster.advance(30)
    assert (replaced(job, before), retries(job)) == (["worker-0"], 0)
    cordon(cluster, not recovers)
    cluster.advance(569)
    assert retries(job) == 0
    cluster.advance(2)
    assert retries(job) == (not recovers)
    cordon(cluster, False)
    cluster.advance("1h")
    assert (job.running, retries(job), len(replaced(job, before))) == (3, not recovers, 1 if recovers else 3)


def test_a_restarts_own_deletions_set_off_no_immediate_policy(cluster):
    job = start(cluster, on("PodFailed", "RestartTask"), on("PodEvicted", "TerminateJob"))
    end(cluster, 0, 1)
    cluster.advance("1m")
    assert (job.phase, job.running) == ("Running", 3)


def test_a_failed_verdict_waits_for_a_timer(cluster):
    job = start(cluster, on("PodFailed", "RestartJob", "1m"), pods=1)
    end(cluster, 0, 1)
    cluster.advance(59)
    assert (job.phase, job.status["failed"]) == ("Running", 1)
    cluster.advance(5)
    assert (retries(job), job.running) == (1, 1)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_timer_that_fell_due_in_an_outage_fires_at_start_up_unless_the_pod_recovered(cluster, recovers):
    job = start(cluster, on("PodPending", "AbortJob", "1m"), pods=1, starts_after="never")
    cluster.stop()
    unstick(cluster, *[0] * recovers)
    cluster.advance("1h")
    cluster.start()
    cluster.advance()
    assert job.phase == ("Running" if recovers else "Aborted")


def test_a_restart_of_pumice_does_not_touch_a_healthy_job(cluster):
    job = start(cluster, on("*", "RestartJob", "10s"))
    assert job.running == 3
    assert_quiet(cluster)


def test_a_timer_fires_on_time_while_pods_are_being_refused(cluster):
    job = start(cluster, on("PodEvicted", "AbortJob", "5m"))
    cluster.refuse(lambda request: 403 if isinstance(request, Create) and request.kind is Pod else None)
    cluster.delete(pod(cluster, 0))
    cluster.advance(299)
    assert job.status["state"]["reason"] == "FailedCreate"
    cluster.advance(2)
    assert job.phase == "Aborted"


@pytest.mark.parametrize(
    ("event", "cause"),
    [("PodFailed", lambda cluster: end(cluster, 0, 1)), ("PodEvicted", lose_a_pod_for_good)],
)
def test_a_timer_is_set_while_the_host_lists_are_being_refused(cluster, event, cause):
    job = start_with_refused_host_lists(cluster, on(event, "AbortJob", "5m"))
    cause(cluster)
    cluster.advance(299)
    assert (job.phase, len(said(job, "ExecuteAction"))) == ("Running", 1)
    cluster.advance(4)
    assert job.phase == "Aborted"


def test_a_restart_frees_its_pods_while_the_host_lists_are_being_refused(cluster):
    job = start_with_refused_host_lists(cluster, on("PodFailed", "RestartJob"))
    end(cluster, 0, 1)
    cluster.advance(5)
    assert (retries(job), job.pods) == (1, [])


def test_a_pod_that_is_taken_from_its_job_holds_up_no_policy(cluster):
    job = start(cluster, on("PodEvicted", "TerminateJob", "1h"), on("PodFailed", "AbortJob", "1m"))
    cluster.patch(pod(cluster, 0), {"metadata": {"ownerReferences": None}})
    cluster.advance(5)
    assert job.status["state"]["reason"] == "FailedCreate"
    end(cluster, 1, 1)
    cluster.advance(63)
    assert job.phase == "Aborted"


def test_a_timer_does_not_hit_a_new_job_of_the_same_name(cluster):
    policy = on("PodFailed", "AbortJob", "1m")
    old = start(cluster, policy, stops_after="10s")
    end(cluster, 0, 1)
    cluster.advance(30)
    cluster.delete(old)
    job = start(cluster, policy)
    cluster.advance("5m")
    assert (job.phase, job.running, said(job, "ExecuteAction")) == ("Running", 3, [])


def test_a_timer_does_not_outlast_a_suspension(cluster):
    job = start(cluster, on("PodFailed", "TerminateJob", "1m"))
    end(cluster, 0, 1)
    for action in ("AbortJob", "ResumeJob"):
        cluster.advance(5)
        command(cluster, action)
    cluster.advance("5m")
    assert (job.phase, job.running, len(said(job, "ActionCancelled"))) == ("Running", 3, 1)


@pytest.mark.parametrize(("timeouts", "phase"), [([], "Running"), (["1h"], "Running"), (["20s"], "Aborted")])
def test_a_running_timer_follows_an_edit_of_its_policy(cluster, timeouts, phase):
    job = start(cluster, on("PodFailed", "AbortJob", "1m"))
    end(cluster, 0, 1)
    cluster.advance(10)
    cluster.patch(job, {"spec": {"policies": [on("PodFailed", "AbortJob", each) for each in timeouts]}})
    cluster.advance(11 if phase == "Aborted" else "5m")
    assert job.phase == phase


@pytest.mark.parametrize("edited", [[on(2, "AbortJob", "2h")], [on("PodFailed", "AbortJob", "2h")], []])
def test_an_edit_does_not_hand_a_timer_to_the_policy_for_another_exit_code(cluster, edited):
    other = on(1, "AbortJob", "10s")
    job = start(cluster, other, on(2, "AbortJob", "1h"))
    end(cluster, 0, 2)
    cluster.advance("1m")
    cluster.patch(job, {"spec": {"policies": [other, *edited]}})
    cluster.advance("1h58m")
    assert job.phase == "Running"
    cluster.advance("2m")
    assert job.phase == ("Aborted" if edited else "Running")


def test_a_stuck_pod_that_was_replaced_in_an_outage_leaves_its_successor_the_whole_timeout(cluster):
    job = start(cluster, on("PodPending", "AbortJob", "1m"), pods=1, starts_after="never")
    cluster.stop()
    cluster.advance(30)
    old = pod(cluster, 0).manifest
    cluster.delete(old, grace=0)
    metadata = {key: old["metadata"][key] for key in ("name", "labels", "annotations", "ownerReferences")}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": old["spec"]})
    cluster.start()
    cluster.advance(59)
    assert job.phase == "Pending"
    cluster.advance(3)
    assert job.phase == "Aborted"
