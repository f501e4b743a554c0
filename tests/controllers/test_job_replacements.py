"""Running again cancels a timer, also when Pumice sees only what became of the replacement afterwards."""

import pytest

from tests.controllers.stories import end, on, pod, said, start


def replace_unseen(cluster, policy):
    """Worker 0 has a timer and a replacement that has yet to start, and then Pumice goes down."""
    job = start(cluster, policy, starts_after="3s", stops_after="1h")
    if policy.get("event") != "PodEvicted":
        end(cluster, 0, 1)
    cluster.advance(10)
    cluster.delete(pod(cluster, 0), grace=0)
    cluster.advance(1.5)
    assert len(said(job, "ExecuteAction")) == 1
    cluster.stop()
    return job


def come_back(cluster):
    cluster.advance(30)
    cluster.start()
    cluster.advance(40)


@pytest.mark.parametrize("event", ["PodEvicted", 1])
@pytest.mark.parametrize(
    "fate", [lambda cluster: end(cluster, 0, 2), lambda cluster: cluster.delete(pod(cluster, 0))]
)
def test_a_replacement_that_ran_and_then_failed_or_was_deleted_cancels_the_timer(cluster, event, fate):
    job = replace_unseen(cluster, on(event, "AbortJob", "1m"))
    cluster.advance(5)
    fate(cluster)
    come_back(cluster)
    assert job.phase in ("Pending", "Running")
    assert len(said(job, "ActionCancelled")) == 1


def test_a_replacement_that_ran_and_failed_gets_a_timeout_of_its_own(cluster):
    job = replace_unseen(cluster, on("PodFailed", "AbortJob", "1m"))
    cluster.advance(5)
    end(cluster, 0, 1)
    come_back(cluster)
    cluster.advance(19)
    assert job.phase == "Running"
    cluster.advance(3)
    assert job.phase == "Aborting"


def ended(code, reason):
    return [{"name": "main", "state": {"terminated": {"exitCode": code, "reason": reason}}}]


@pytest.mark.parametrize(
    "status",
    [
        {"reason": "OutOfcpu"},
        {"initContainerStatuses": ended(1, "Error")},
        {"containerStatuses": ended(128, "StartError")},
        {"containerStatuses": ended(137, "ContainerStatusUnknown")},
    ],
)
@pytest.mark.parametrize("event", ["PodEvicted", "PodFailed", 1])
def test_a_replacement_that_failed_without_running_cancels_nothing(cluster, event, status):
    job = replace_unseen(cluster, on(event, "AbortJob", "1m"))
    cluster.patch(pod(cluster, 0), {"status": {"phase": "Failed", **status}})
    come_back(cluster)
    assert (job.phase, said(job, "ActionCancelled")) == ("Aborting", [])
