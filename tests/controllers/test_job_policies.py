"""Which policy an event sets off, what its action does, and what it costs."""

import pytest

from pumice.api import keys
from pumice.api.evictions import unnoted
from tests.controllers.stories import (
    History,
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
)
from tests.support.manifests import task

PAIRS = {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
WORKERS = ["worker-0", "worker-1", "worker-2", "worker-3"]
CAUSES = {
    "PodFailed": lambda cluster: end(cluster, 3, 1),
    "PodEvicted": lambda cluster: cluster.delete(pod(cluster, 3)),
    "TaskFailed": lambda cluster: crash_loop(cluster, 3, 3),
    "*": lambda cluster: end(cluster, 3, 1),
    137: lambda cluster: end(cluster, 3, 137),
}


def evict_as_pumice(cluster, job):
    (note,) = unnoted([pod(cluster, 0).object], {job.key: job.object})
    cluster.patch(job, note.body)
    cluster.delete(pod(cluster, 0))


def start_with_a_server(cluster, policy, level):
    own = {"policies": [policy]} if level == "task" else {}
    tasks = [task("ps"), task("worker", 4, task_spec=PAIRS | own)]
    return start(cluster, *([] if own else [policy]), tasks=tasks)


@pytest.mark.parametrize("level", ["job", "task"])
@pytest.mark.parametrize("event", CAUSES)
@pytest.mark.parametrize(
    ("action", "reach"),
    [
        ("RestartPod", WORKERS[3:]),
        ("RestartPartition", WORKERS[2:]),
        ("RestartTask", WORKERS),
        ("RestartJob", ["ps-0", *WORKERS]),
    ],
)
def test_a_restart_replaces_the_pods_in_its_reach_once(cluster, level, event, action, reach):
    job = start_with_a_server(cluster, on(event, action), level)
    before, history, group = uids(job), History(cluster), job.group.uid
    CAUSES[event](cluster)
    cluster.advance(5)
    assert (job.running, replaced(job, before)) == (5, reach)
    assert history.phases == ["Restarting", "Pending", "Running"]
    assert history.transitions[0].terminating == len(reach) - (event == "PodEvicted")
    assert (retries(job), job.group.uid != group) == (action == "RestartJob",) * 2
    assert len(said(job, "ExecuteAction")) == 1
    assert_quiet(cluster)


@pytest.mark.parametrize("level", ["job", "task"])
@pytest.mark.parametrize("event", ["PodFailed", "PodEvicted", "TaskFailed"])
@pytest.mark.parametrize("verb", ["Abort", "Terminate", "Complete"])
def test_an_ending_action_stops_the_live_pods_and_says_why(cluster, level, event, verb):
    job = start_with_a_server(cluster, on(event, f"{verb}Job"), level)
    history = History(cluster)
    CAUSES[event](cluster)
    cluster.advance(5)
    assert history.phases == [verb.rstrip("e") + ending for ending in ("ing", "ed")]
    assert history.transitions[0].terminating >= 4
    assert [each.phase for each in job.pods] == ["Failed"] * (event == "PodFailed")
    assert (job.group, job.status["state"]["reason"], job.status.get("terminating", 0)) == (None, event, 0)
    assert_quiet(cluster)


@pytest.mark.parametrize("action", ["ResumeJob", "RestartPartition"])
def test_an_action_with_nothing_to_act_on_does_nothing(cluster, action):
    job = start(cluster, on("PodFailed", action))
    end(cluster, 0, 1)
    cluster.advance(5)
    assert (job.phase, job.running, job.status["failed"]) == ("Running", 2, 1)


def test_a_task_that_completes_can_complete_the_job(cluster):
    launcher = task("launcher", 2, task_spec={"policies": [on("TaskCompleted", "CompleteJob")]})
    job = start(cluster, tasks=[launcher, task("worker", 2)])
    end(cluster, "launcher-1", 0)
    cluster.advance(5)
    assert job.phase == "Running"
    end(cluster, "launcher-0", 0)
    cluster.advance(5)
    assert (job.phase, job.status["succeeded"], job.running) == ("Completed", 2, 0)
    assert job.status["state"]["message"] == "CompleteJob: task launcher completed"


def test_a_completed_task_does_not_abort_its_job_again_after_a_resume(cluster):
    job = start(cluster, on("TaskCompleted", "AbortJob"), tasks=[task("setup", runs_for="1s"), task()])
    assert job.phase == "Aborted"
    command(cluster, "ResumeJob")
    cluster.advance(5)
    assert (job.phase, job.running, job.status["succeeded"]) == ("Running", 1, 1)


def test_container_restarts_add_up_over_a_task(cluster):
    job = start(cluster, on("TaskFailed", "AbortJob"))
    crash_loop(cluster, 0, 2)
    cluster.advance(5)
    assert job.phase == "Running"
    crash_loop(cluster, 1, 1)
    cluster.advance(5)
    assert job.phase == "Aborted"


def test_a_task_with_max_retry_minus_one_may_restart_its_containers_for_ever(cluster):
    policies = on("TaskFailed", "TerminateJob"), on("PodFailed", "AbortJob")
    job = start(cluster, *policies, tasks=[task("worker", 2, task_spec={"maxRetry": -1})])
    crash_loop(cluster, 0, 100)
    cluster.advance(5)
    assert job.phase == "Running"
    end(cluster, 1, 1)
    cluster.advance(5)
    assert job.phase == "Aborted"


def test_a_broken_gang_is_restarted_in_later_attempts_too(cluster):
    job = start(cluster, on("Unknown", "RestartJob"))
    for attempt in (1, 2):
        cordon(cluster)
        cluster.delete(pod(cluster, 0))
        cluster.advance(20)
        assert (retries(job), job.running) == (attempt, 0)
        cordon(cluster, False)
        cluster.advance(20)
        assert (retries(job), job.running) == (attempt, 3)


@pytest.mark.parametrize(
    ("which", "code", "phase"), [(0, 3, "Aborted"), (0, 4, "Terminated"), ("ps-0", 3, "Completed")]
)
def test_the_first_match_wins_and_a_tasks_policies_come_first(cluster, which, code, phase):
    own = {"policies": [on(3, "AbortJob"), on(4, "TerminateJob")]}
    job = start(cluster, on("PodFailed", "CompleteJob"), tasks=[task("ps"), task(task_spec=own)])
    end(cluster, which, code)
    cluster.advance(5)
    assert job.phase == phase


@pytest.mark.parametrize(("name", "phase"), [("fetch", "Aborted"), ("proxy", "Running")])
def test_an_init_containers_exit_code_counts_and_a_sidecars_does_not(cluster, name, phase):
    first = [{"name": "fetch", "image": "a"}, {"name": "proxy", "image": "b", "restartPolicy": "Always"}]
    job = start(cluster, on(7, "AbortJob"), initContainers=first)
    statuses = [{"name": name, "state": {"terminated": {"exitCode": 7}}}]
    cluster.patch(pod(cluster, 0), {"status": {"phase": "Failed", "initContainerStatuses": statuses}})
    cluster.advance(5)
    assert job.phase == phase


def test_eviction_is_when_the_pod_is_gone_and_its_exit_code_on_the_way_means_nothing(cluster):
    job = start(cluster, on("PodFailed", "TerminateJob"), on("PodEvicted", "AbortJob"), stops_after="20s")
    cluster.delete(pod(cluster, 0))
    cluster.delete(pod(cluster, 1))
    end(cluster, 0, 143)
    end(cluster, 1, 0)
    cluster.advance(10)
    assert (job.phase, job.status["terminating"]) == ("Running", 2)
    cluster.advance("1m")
    assert (job.phase, job.status.get("succeeded", 0)) == ("Aborted", 0)


@pytest.mark.parametrize("event", ["PodFailed", 137])
def test_a_pod_that_fails_and_is_deleted_in_one_instant_has_failed(cluster, event):
    job = start(cluster, on(event, "RestartJob"))
    end(cluster, 0, 137)
    cluster.delete(pod(cluster, 0))
    cluster.advance(5)
    assert (retries(job), job.running) == (1, 3)
    cluster.delete(pod(cluster, 0))
    cluster.advance(5)
    assert (retries(job), job.running) == (1, 3)


def test_max_retry_is_the_number_of_attempts_and_the_last_keeps_its_failed_pod(cluster):
    history = History(cluster)
    job = start(
        cluster, on("PodFailed", "RestartJob"), tasks=[task("bad", runs_for="9s", exit_code=1), task()]
    )
    cluster.advance("2m")
    assert history.phases == ["Pending", "Running", "Restarting"] * 3 + ["Failed"]
    assert (history.lives, retries(job), job.status["failed"], list(uids(job))) == ([3, 3], 3, 1, ["bad-0"])
    assert job.status["state"]["reason"] == "MaxRetryReached"
    assert said(job, "MaxRetryReached") == [
        "RestartJob: pod train-bad-0 failed, in attempt 3 of 3 (maxRetry)"
    ]
    assert_quiet(cluster)


def test_pods_that_fail_together_spend_one_retry_and_the_widest_action_wins(cluster):
    job = start(cluster, on(1, "RestartPod"), on(2, "RestartJob"), on(3, "RestartJob"))
    for index in range(3):
        end(cluster, index, index + 1)
    cluster.advance(5)
    assert (retries(job), job.running, len(said(job, "ExecuteAction"))) == (1, 3, 1)


@pytest.mark.parametrize("action", ["RestartPod", "RestartTask"])
def test_unlucky_pods_do_not_fail_a_job_and_one_that_keeps_failing_does(cluster, action):
    job = start(cluster, on("PodFailed", action), pods=5)
    for index in (0, 1, 2, 3, 1):
        end(cluster, index, 1)
        cluster.advance(5)
        cluster.restart()
    assert (job.phase, job.running, retries(job)) == ("Running", 5, 0)
    end(cluster, 1, 1)
    cluster.advance(5)
    assert (job.phase, job.status["failed"], list(uids(job))) == ("Failed", 1, ["worker-1"])
    assert job.status["state"]["message"].endswith("attempt 3 of 3 (maxRetry) for pod train-worker-1")


def test_policies_still_apply_when_max_retry_is_lowered_to_what_is_spent(cluster):
    job = start(cluster, on(1, "RestartJob"), on("PodEvicted", "AbortJob", "1m"))
    end(cluster, 0, 1)
    cluster.advance(5)
    cordon(cluster)
    cluster.delete(pod(cluster, 0))
    cluster.advance(5)
    cluster.patch(job, {"spec": {"maxRetry": 1}})
    cluster.advance("2m")
    assert job.phase == "Aborted"
    cordon(cluster, False)
    command(cluster, "ResumeJob")
    cluster.advance(5)
    assert (job.phase, job.running) == ("Running", 3)


@pytest.mark.parametrize("action", ["RestartPod", "RestartJob"])
def test_pumices_own_evictions_spend_nothing_and_excuse_no_later_one(cluster, action):
    job = start(cluster, on("PodEvicted", action), spec={"maxRetry": 1})
    for _ in range(2):
        evict_as_pumice(cluster, job)
        cluster.advance(5)
        assert (job.running, retries(job), keys.EVICTED in job.annotations) == (3, 0, False)
    cluster.delete(pod(cluster, 0))
    cluster.advance(5)
    assert job.phase == "Failed"


def test_the_pods_that_fail_because_pumice_is_evicting_their_peer_spend_nothing(cluster):
    job = start(cluster, on("PodFailed", "RestartJob"), stops_after="10s")
    before = uids(job)
    evict_as_pumice(cluster, job)
    end(cluster, 1, 1)
    cluster.advance("1m")
    assert (len(replaced(job, before)), job.running, retries(job)) == (3, 3, 0)


@pytest.mark.parametrize("event", ["PodFailed", "PodEvicted", "TaskFailed"])
def test_what_happened_during_an_outage_is_acted_on(cluster, event):
    job = start(cluster, on(event, "RestartJob"), pods=4)
    cluster.stop()
    CAUSES[event](cluster)
    cluster.advance("1h")
    cluster.start()
    cluster.advance(5)
    assert (retries(job), job.running) == (1, 4)


def test_the_loss_of_more_pods_than_one_batch_is_one_restart(cluster):
    job = start(cluster, on("PodEvicted", "RestartJob"), pods=150, cpu="10m")
    for each in job.pods:
        cluster.delete(each, grace=0)
    cluster.advance(10)
    assert (retries(job), job.running) == (1, 150)


def test_a_job_whose_ledger_is_unreadable_is_left_alone_and_says_so(cluster):
    job = start(cluster, on("PodFailed", "RestartJob"))
    before = uids(job)
    cluster.patch(job, {"status": {"controlledResources": {keys.LEDGER: '{"version":2}'}}})
    end(cluster, 0, 1)
    cluster.advance(5)
    assert (uids(job), keys.LEDGER in job.annotations[keys.PROBLEM]) == (before, True)
    cluster.patch(job, {"status": {"controlledResources": {keys.LEDGER: None}}})
    cluster.advance(5)
    assert (retries(job), keys.PROBLEM in job.annotations) == (1, False)


@pytest.mark.parametrize("action", ["RestartPod", "RestartTask", "RestartJob"])
def test_a_restart_keeps_the_service_the_host_lists_and_the_keys(cluster, action):
    def furniture():
        return [each.uid for kind in ("Service", "ConfigMap", "Secret") for each in cluster.list(kind)]

    job = start(cluster, on("PodFailed", action), spec={"plugins": {"svc": [], "ssh": []}})
    before = furniture()
    end(cluster, 0, 1)
    cluster.advance(5)
    assert (job.running, len(before), furniture()) == (3, 3, before)


@pytest.mark.parametrize("policy", [on("PodFailed", "RestartJbo"), on("PodFailed", "RestartJob", "ten")])
def test_a_failure_waits_for_a_misspelt_policy_to_be_mended(cluster, policy):
    job = start(cluster)
    cluster.patch(job, {"spec": {"policies": [policy]}})
    end(cluster, 0, 1)
    cluster.advance(5)
    assert (job.status["state"]["reason"], job.running) == ("Invalid", 2)
    cluster.patch(job, {"spec": {"policies": [on("PodFailed", "RestartJob")]}})
    cluster.advance(5)
    assert (retries(job), job.running) == (1, 3)
