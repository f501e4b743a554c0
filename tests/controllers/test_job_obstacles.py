"""A Job's policies go on working past a write that is refused, or a pod that cannot be read."""

import pytest

from pumice.api.effects import Create, Delete, Patch
from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.api.volcano.batch import Job
from pumice.api.volcano.bus import Command
from tests.controllers.stories import (
    assert_quiet,
    command,
    cordon,
    creates,
    end,
    on,
    pod,
    replaced,
    retries,
    said,
    start,
    uids,
)

VOLUMES = {"volumes": [{"mountPath": "/data", "volumeClaim": {}}]}


def garble(cluster, which):
    """The API server takes this year, and Python has none such."""
    cluster.patch(pod(cluster, which), {"status": {"startTime": "0000-01-01T00:00:00Z"}})


def refuse_claims(cluster, job):
    cluster.refuse(lambda r: 403 if isinstance(r, Create) and r.kind is PersistentVolumeClaim else None)
    cluster.delete(cluster.list(PersistentVolumeClaim)[0])


def refuse_defaults(cluster, job):
    def refusal(request):
        of_job = isinstance(request, Patch) and isinstance(request.target, Job)
        return 403 if of_job and "spec" in request.body else None

    cluster.refuse(refusal)
    cluster.patch(job, {"spec": {"maxRetry": None}})


def keep_commands(cluster):
    cluster.refuse(lambda r: 403 if isinstance(r, Delete) and isinstance(r.target, Command) else None)


def keep_a_command(cluster, job):
    keep_commands(cluster)
    command(cluster, "ResumeJob")


def garble_a_pod(cluster, job):
    garble(cluster, 2)


@pytest.mark.parametrize("obstruct", [refuse_claims, refuse_defaults, keep_a_command, garble_a_pod])
@pytest.mark.parametrize("event", ["PodFailed", "PodEvicted"])
def test_a_timer_is_set_outlasts_a_restart_and_fires(cluster, obstruct, event):
    job = start(cluster, on(event, "AbortJob", "5m"), spec=VOLUMES if obstruct is refuse_claims else None)
    obstruct(cluster, job)
    cluster.advance("10m")
    cordon(cluster)
    if event == "PodFailed":
        end(cluster, 0, 1)
    else:
        cluster.delete(pod(cluster, 0))
    cluster.advance(100)
    cluster.restart()
    cluster.advance(199)
    assert job.phase in ("Pending", "Running")
    cluster.advance(4)
    assert (job.phase, job.running) == ("Aborted", 0)


@pytest.mark.parametrize("action", ["RestartPod", "RestartJob"])
def test_a_job_whose_defaults_are_refused_has_its_default_retries(cluster, action):
    job = start(cluster, on("PodFailed", action))
    refuse_defaults(cluster, job)
    end(cluster, 0, 1)
    cluster.advance("1m")
    assert pod(cluster, 0) is None
    cluster.refuse(None)
    cluster.advance("1m")
    assert (job.phase, job.running, job.spec["maxRetry"]) == ("Running", 3, 3)


def test_a_command_that_cannot_be_deleted_is_carried_out_once(cluster):
    job = start(cluster)
    before = uids(job)
    keep_commands(cluster)
    command(cluster, "RestartJob")
    cluster.advance("1m")
    assert (job.running, len(replaced(job, before))) == (3, 3)
    cluster.refuse(None)
    cluster.advance("1m")
    assert (cluster.list(Command), len(said(job, "CommandIssued")), len(creates(cluster))) == ([], 1, 6)


def test_an_earlier_jobs_command_that_cannot_be_deleted_holds_up_nothing(cluster):
    keep_commands(cluster)
    command(cluster, "TerminateJob")
    cluster.advance(5)
    job = start(cluster)
    cluster.advance("1m")
    assert job.running == 3
    command(cluster, "AbortJob")
    cluster.advance("1m")
    assert job.phase == "Aborted"
    cluster.refuse(None)
    cluster.advance("1m")
    assert (job.phase, cluster.list(Command)) == ("Aborted", [])


def test_a_pod_that_cannot_be_read_is_neither_evicted_nor_missing(cluster):
    job = start(cluster, on("PodEvicted", "TerminateJob"))
    garble(cluster, 0)
    cluster.advance("1m")
    assert (job.phase, job.status["unknown"], len(creates(cluster))) == ("Running", 1, 3)
    assert_quiet(cluster)
    cluster.patch(pod(cluster, 0), {"status": {"startTime": None}})
    cluster.advance(5)
    assert (job.phase, job.status["running"], job.status.get("unknown", 0)) == ("Running", 3, 0)


def test_a_pod_that_cannot_be_read_is_evicted_once_it_is_gone(cluster):
    job = start(cluster, on("PodEvicted", "TerminateJob"))
    garble(cluster, 0)
    cluster.advance("1m")
    cluster.delete(pod(cluster, 0), grace=0)
    cluster.advance(2)
    assert job.phase == "Terminated"


def test_a_restart_replaces_a_pod_that_cannot_be_read(cluster):
    job = start(cluster, on("PodFailed", "RestartJob"))
    before = uids(job)
    garble(cluster, 0)
    end(cluster, 1, 1)
    cluster.advance("1m")
    assert (job.running, retries(job), len(replaced(job, before))) == (3, 1, 3)


def test_a_success_is_remembered_when_its_pod_can_no_longer_be_read(cluster):
    job = start(cluster)
    end(cluster, 0, 0)
    cluster.advance(5)
    garble(cluster, 0)
    cluster.advance(5)
    end(cluster, 1, 0)
    end(cluster, 2, 0)
    cluster.advance(5)
    assert (job.phase, job.status["succeeded"]) == ("Completed", 3)


def test_a_strangers_pod_that_cannot_be_read_holds_up_no_policy(cluster):
    job = start(cluster, on("PodEvicted", "AbortJob", "1m"))
    garble(cluster, 0)
    cluster.patch(pod(cluster, 0), {"metadata": {"ownerReferences": None}})
    cluster.advance(63)
    assert job.phase == "Aborted"
