"""A Job's phases, and what it says while it cannot run."""

import pytest

from tests.support.manifests import task


def phases(job):
    return [condition["status"] for condition in job.status["conditions"]]


def test_a_job_goes_through_pending_and_running_to_completed(cluster):
    cluster.add_nodes(1)
    training = cluster.submit("training", pods=2, starts_after="10s", runs_for="1m")
    cluster.advance("5s")
    assert (training.phase, training.status["pending"], training.status["minAvailable"]) == ("Pending", 2, 2)
    cluster.advance("10s")
    assert (training.phase, training.status["running"]) == ("Running", 2)
    cluster.advance("1m")
    assert phases(training) == ["Pending", "Running", "Completed"]
    assert training.status["taskStatusCount"] == {"worker": {"phase": {"Succeeded": 2}}}
    assert training.status["runningDuration"] == "1m10s"
    assert [pod.phase for pod in training.pods] == ["Succeeded"] * 2
    assert training.group is None


def test_even_the_shortest_job_is_seen_running(cluster):
    cluster.add_nodes(1)
    blink = cluster.submit("blink", runs_for="0s")
    cluster.advance("5s")
    assert phases(blink) == ["Pending", "Running", "Completed"]


@pytest.mark.parametrize(
    ("bad_minimum", "spec", "phase", "message"),
    [
        (None, {}, "Failed", "0 of 1 pods of task bad succeeded, and its minAvailable is 1"),
        (0, {}, "Completed", "2 of 3 pods succeeded"),
        (None, {"minAvailable": 2}, "Completed", "2 of 3 pods succeeded"),
        (0, {"minAvailable": 3}, "Failed", "2 of 3 pods succeeded, and minAvailable is 3"),
        (0, {"minSuccess": 3}, "Failed", "2 of 3 pods succeeded, and minSuccess is 3"),
    ],
)
def test_the_verdict_waits_for_every_pod_and_gives_its_reason(cluster, bad_minimum, spec, phase, message):
    cluster.add_nodes(1)
    bad = task("bad", min_available=bad_minimum, runs_for="10s", exit_code=1)
    training = cluster.submit("training", tasks=[task("good", 2, runs_for="1m"), bad], job_spec=spec)
    cluster.advance("30s")
    assert (training.phase, training.status["failed"]) == ("Running", 1)
    cluster.advance("1m")
    assert (training.phase, training.status["state"]["message"]) == (phase, message)
    assert [event.message for event in training.events if event.warning] == [message] * (phase == "Failed")


def test_min_success_completes_a_job_early_and_stops_the_rest(cluster):
    cluster.add_nodes(1)
    tasks = [task("quick", runs_for="10s"), task("endless", 2)]
    search = cluster.submit("search", tasks=tasks, job_spec={"minSuccess": 1})
    cluster.advance("1m")
    assert (search.phase, [pod.name for pod in search.pods]) == ("Completed", ["search-quick-0"])
    assert search.status["taskStatusCount"] == {"quick": {"phase": {"Succeeded": 1}}}


def test_a_finished_job_keeps_its_counts_when_its_pods_are_cleaned_away(cluster):
    cluster.add_nodes(1)
    training = cluster.submit("training", pods=2, runs_for="1s")
    cluster.advance("10s")
    for pod in training.pods:
        cluster.delete(pod)
    cluster.restart()
    cluster.advance("10s")
    assert (training.phase, training.status["succeeded"], training.pods) == ("Completed", 2, [])


def test_a_job_is_pending_again_while_a_lost_pod_has_nowhere_to_go(cluster):
    [node] = cluster.add_nodes(1)
    training = cluster.submit("training", pods=2)
    cluster.advance("5s")
    cluster.patch(node, {"spec": {"unschedulable": True}})
    cluster.delete(training.pods[0])
    cluster.advance("5s")
    assert training.phase == "Pending"
    cluster.patch(node, {"spec": {"unschedulable": False}})
    cluster.advance("5s")
    assert phases(training) == ["Pending", "Running"]


def test_a_waiting_job_says_why_in_its_status_and_in_one_event(cluster):
    cluster.add_nodes(2, gpu=6)
    training = cluster.submit("training", pods=3, gpu=4)
    cluster.advance("10m")
    assert "nvidia.com/gpu" in training.status["state"]["message"]
    [event] = training.events
    assert (event.reason, event.message) == ("PodGroupPending", training.status["state"]["message"])
    cluster.add_nodes(1, gpu=6)
    cluster.advance("5s")
    assert (training.phase, training.status["state"].get("message")) == ("Running", None)


def test_a_missing_queue_is_said_on_the_job_until_it_exists(cluster):
    cluster.add_nodes(1)
    training = cluster.submit("training", queue="research")
    cluster.advance("10m")
    assert (training.phase, training.status["state"]["reason"]) == ("Pending", "QueueNotFound")
    assert [(e.warning, e.message) for e in training.events] == [(True, "Queue research does not exist")]
    cluster.add_queue("research")
    cluster.advance("5s")
    assert (training.phase, training.status["state"].get("reason")) == ("Running", None)


def test_a_closed_queue_holds_new_jobs_and_lets_running_ones_finish(cluster):
    cluster.add_nodes(1)
    queue = cluster.add_queue("research")
    early = cluster.submit("early", queue="research", runs_for="30s")
    cluster.advance("5s")
    cluster.patch(queue, {"status": {"state": "Closed"}})
    late = cluster.submit("late", queue="research")
    cluster.advance("1m")
    assert (early.phase, late.status["state"]["message"]) == ("Completed", "Queue research is Closed")


@pytest.mark.parametrize(
    ("edit", "reason"), [({"queue": "absent"}, "QueueNotFound"), ({"minAvailable": 9}, "Invalid")]
)
def test_a_waiting_job_that_is_edited_so_that_it_cannot_run_takes_nothing(cluster, edit, reason):
    training = cluster.submit("training", gpu=8)
    cluster.advance("5s")
    cluster.patch(training, {"spec": edit})
    cluster.advance("5s")
    other = cluster.submit("other", gpu=8)
    cluster.add_nodes(1, gpu=8)
    cluster.advance("1m")
    assert (training.status["state"].get("reason"), training.pods) == (reason, [])
    assert other.phase == "Running"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"tasks": []}, "No task specified"),
        ({"tasks": [task("twin"), task("twin")]}, "duplicated task name twin"),
        ({"tasks": [task(min_available=2)]}, "'minAvailable' is greater than 'replicas' in task worker"),
        ({"minAvailable": 2}, "should not be greater than total replicas"),
        ({"queue": "root"}, "the root queue takes no jobs"),
        ({"tasks": [task(pods=2_000_000_000)]}, "the limit is 100,000"),
        ({"tasks": [task(memory="4 GB")]}, "template of task worker"),
        ({"tasks": [task(containers="main")]}, "template of task worker"),
    ],
)
def test_an_invalid_job_says_what_is_wrong_and_runs_once_mended(cluster, spec, message):
    cluster.add_nodes(1)
    training = cluster.submit("training")
    cluster.patch(training, {"spec": spec})
    cluster.advance("1m")
    assert (training.phase, training.reasons, training.group) == ("Pending", ["Invalid"], None)
    assert message in training.status["state"]["message"]
    cluster.patch(training, {"spec": {"tasks": [task()], "minAvailable": 1, "queue": "default"}})
    cluster.advance("5s")
    assert training.phase == "Running"
