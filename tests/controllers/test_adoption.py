"""Pumice meets Jobs in the shape that Volcano leaves them in."""

from base64 import b64encode
from datetime import UTC, datetime

import pytest

from pumice.api import keys
from tests.controllers.stories import assert_quiet, end, on, pod, replaced, retries, start, uids
from tests.support import manifests

RESTART = on("PodFailed", "RestartJob")
NAMES = ["worker-0", "worker-1", "worker-2"]


def stamp(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def owned(job, name, **metadata):
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": job.name, "uid": job.uid}
    return {
        "name": name,
        "namespace": "default",
        "ownerReferences": [owner | {"controller": True}],
        **metadata,
    }


def volcano_pod(cluster, job, index, group, version=0, labels=True):
    identity = {keys.JOB_NAME: "train", keys.TASK_SPEC: "worker"}
    notes = identity | {keys.GROUP_NAME: group, keys.JOB_VERSION: str(version), keys.STOP_AFTER: "10s"}
    made = manifests.pod("", node="node-0")
    tags = identity | {keys.TASK_INDEX: str(index)} if labels else {keys.JOB_NAME: "train"}
    cluster.apply(made | {"metadata": owned(job, f"train-worker-{index}", annotations=notes, labels=tags)})


def volcano_counts(cluster, job, phase="Running", **counts):
    """Volcano writes the status: it renews the time, and leaves what it does not know."""
    status = {name.lower(): counts.get(name) for name in ("Running", "Failed", "Succeeded")}
    state = {"phase": phase, "lastTransitionTime": stamp(cluster.now)}
    cluster.patch(job, {"status": {"taskStatusCount": None}})
    cluster.patch(
        job, {"status": status | {"state": state, "taskStatusCount": {"worker": {"phase": counts}}}}
    )


def left_by_volcano(cluster, *policies, old=False, version=0, pod_version=None, retried=0, **spec):
    """A running Job of three workers, with Pumice not yet started. `old` uses early Volcano's names."""
    cluster.stop()
    cluster.add_nodes(2)
    worker = manifests.task("worker", 3, min_available=3, task_spec={"maxRetry": 3})
    spec = {"maxRetry": 3, "schedulerName": "volcano", "policies": list(policies), **spec}
    job = cluster.submit("train", tasks=[worker], min_available=3, queue="default", job_spec=spec)
    name = "train" if old else f"train-{job.uid}"
    more = {} if old else {"minTaskMember": {"worker": 3}, "minResources": {"cpu": "3", "pods": "3"}}
    group = manifests.pod_group(name, 3, **more)
    cluster.apply(group | {"metadata": owned(job, name), "status": {"phase": "Running", "running": 3}})
    for index in range(3):
        volcano_pod(cluster, job, index, name, version if pod_version is None else pod_version, not old)
    cluster.advance(60)
    cluster.patch(job, {"status": {"version": version, "retryCount": retried, "minAvailable": 3}})
    volcano_counts(cluster, job, Running=3)
    return job


def take_over(cluster, duration="5m"):
    cluster.start()
    cluster.advance(duration)


@pytest.mark.parametrize("old", [False, True])
def test_a_running_job_keeps_its_pods_its_group_and_its_counts(cluster, old):
    policies = (RESTART, on("PodEvicted", "RestartJob"), on("PodPending", "AbortJob", "10s"))
    job = left_by_volcano(cluster, *policies, old=old, version=2, retried=1)
    before = (uids(job), job.group.uid, job.spec)
    take_over(cluster)
    assert (uids(job), job.group.uid, job.spec) == before
    assert (job.phase, retries(job), job.status["version"], len(cluster.list("PodGroup"))) == (
        "Running",
        1,
        2,
        1,
    )
    assert_quiet(cluster)


@pytest.mark.parametrize("old", [False, True])
def test_a_restart_counts_on_from_volcanos_and_makes_a_new_group(cluster, old):
    job = left_by_volcano(cluster, RESTART, old=old, version=1, retried=1)
    before, group = uids(job), job.group.uid
    take_over(cluster)
    end(cluster, 0, 1)
    cluster.advance("1m")
    assert (replaced(job, before), retries(job), job.running) == (NAMES, 2, 3)
    assert [(each.name, each.uid == group) for each in cluster.list("PodGroup")] == [
        (f"train-{job.uid}", False)
    ]


def test_a_replacement_pod_joins_the_group_with_the_old_name(cluster):
    job = left_by_volcano(cluster, old=True)
    before = uids(job)
    take_over(cluster)
    cluster.delete(pod(cluster, 1))
    cluster.advance("1m")
    assert (replaced(job, before), job.running, pod(cluster, 1).group.name) == (["worker-1"], 3, "train")


def test_a_pod_that_fails_between_the_two_sets_its_policy_off(cluster):
    job = left_by_volcano(cluster, RESTART)
    before = uids(job)
    end(cluster, 0, 1)
    take_over(cluster)
    assert (replaced(job, before), retries(job)) == (NAMES, 1)


def test_a_failure_that_volcano_let_pass_restarts_nothing_but_the_next_one_does(cluster):
    job = left_by_volcano(cluster, RESTART)
    before = uids(job)
    end(cluster, 0, 1)
    volcano_counts(cluster, job, Running=2, Failed=1)
    take_over(cluster)
    assert (uids(job), retries(job), job.phase) == (before, 0, "Running")
    assert_quiet(cluster)
    cluster.delete(pod(cluster, 0))
    cluster.advance("1m")
    assert (replaced(job, before), retries(job), job.running) == (["worker-0"], 0, 3)
    end(cluster, 0, 1)
    cluster.advance("1m")
    assert (replaced(job, before), retries(job)) == (NAMES, 1)


def test_a_failed_pod_that_volcano_kept_over_a_resume_does_not_abort_the_job_again(cluster):
    job = left_by_volcano(cluster, on("PodFailed", "AbortJob", "1m"), version=4, pod_version=0, retried=1)
    before = uids(job)
    end(cluster, 0, 1)
    volcano_counts(cluster, job, Running=2, Failed=1)
    take_over(cluster)
    assert (uids(job), job.phase) == (before, "Running")


@pytest.mark.parametrize("cause", ["PodFailed", "*", 1])
def test_a_timer_that_ran_in_volcanos_memory_starts_again(cluster, cause):
    job = left_by_volcano(cluster, on(cause, "AbortJob", "1m"))
    end(cluster, 0, 1)
    volcano_counts(cluster, job, Running=2, Failed=1)
    take_over(cluster, "55s")
    assert job.phase == "Running"
    cluster.advance("1m")
    assert job.phase == "Aborted"


@pytest.mark.parametrize(("counted", "restarts"), [(3, 0), (2, 1)])
def test_a_completed_task_sets_its_policy_off_only_if_volcano_had_not_seen_it(cluster, counted, restarts):
    job = left_by_volcano(cluster, on("TaskCompleted", "RestartJob"))
    for index in range(3):
        end(cluster, index, 0)
    volcano_counts(cluster, job, Succeeded=counted)
    take_over(cluster)
    assert retries(job) == restarts


@pytest.mark.parametrize("marked", [True, False])
def test_a_restart_that_volcano_began_is_finished_and_counted_once(cluster, marked):
    job = left_by_volcano(cluster, on("PodEvicted", "RestartJob"), version=1, pod_version=0, retried=1)
    before = uids(job)
    for each in job.pods:
        if marked:  # Early versions only delete.
            cluster.patch(each, {"metadata": {"annotations": {keys.OUT_OF_SYNC: "true"}}})
        cluster.delete(each)
    cluster.delete(job.group)
    volcano_counts(cluster, job, "Restarting")
    take_over(cluster)
    assert (replaced(job, before), retries(job), job.running) == (NAMES, 1, 3)


def test_the_ssh_secret_is_not_written_at_all(cluster):
    job = left_by_volcano(cluster, plugins={"ssh": [], "svc": []})
    files = {name: b64encode(b"Volcano's").decode() for name in ("id_rsa", "id_rsa.pub", "config")}
    secret = cluster.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": owned(job, "train-ssh"), "data": files}
    )
    cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": owned(job, "train-svc")})
    markers = {"plugin-ssh": "ssh", "plugin-svc": "svc"}
    cluster.patch(job, {"status": {"controlledResources": markers}})
    before = secret.manifest
    take_over(cluster)
    assert secret.manifest == before
    assert markers.items() < job.status["controlledResources"].items()


def test_pods_that_pumice_condemned_and_volcano_replaced_are_left_alone(cluster):
    job = start(cluster, on("PodFailed", "RestartTask"), stops_after="10s")
    end(cluster, 0, 1)
    cluster.advance(2)
    cluster.stop()
    cluster.advance("1m")
    assert '"doomed":"1-2"' in job.status["controlledResources"][keys.LEDGER]
    cluster.delete(pod(cluster, 0), grace=0)
    for index in range(3):
        volcano_pod(cluster, job, index, job.group.name)
    cluster.advance("1m")
    volcano_counts(cluster, job, Running=3)
    before = uids(job)
    take_over(cluster)
    assert (uids(job), job.running) == (before, 3)
    assert '"restarts"' in job.status["controlledResources"][keys.LEDGER]
    end(cluster, 1, 1)
    cluster.advance("1m")
    assert replaced(job, before) == NAMES


def test_a_timer_from_before_volcanos_turn_does_not_fire_for_a_later_failure(cluster):
    job = start(cluster, on("PodFailed", "AbortJob", "10m"))
    end(cluster, 0, 1)
    cluster.advance(5)
    cluster.stop()
    cluster.delete(pod(cluster, 0), grace=0)
    volcano_pod(cluster, job, 0, job.group.name)
    cluster.advance("1h")
    end(cluster, 0, 1)
    volcano_counts(cluster, job, Running=2, Failed=1)
    take_over(cluster, "9m")
    assert job.phase == "Running"
    cluster.advance("2m")
    assert job.phase == "Aborted"


@pytest.mark.parametrize("phase", ["Aborted", "Completed", "Failed", "Terminated"])
def test_a_job_that_is_over_stays_so_and_keeps_its_finished_pods(cluster, phase):
    job = left_by_volcano(cluster, RESTART, version=3, pod_version=0)
    for index in range(3):
        end(cluster, index, index)
    cluster.delete(job.group)
    volcano_counts(cluster, job, phase)
    before = uids(job)
    take_over(cluster)
    assert (job.phase, uids(job), cluster.list("PodGroup")) == (phase, before, [])
    assert_quiet(cluster)


def test_the_group_that_volcano_made_for_a_plain_pod_is_kept(cluster):
    cluster.stop()
    cluster.add_nodes(1)
    plain = cluster.add_pod("notebook", node="node-0")
    group = manifests.pod_group(f"podgroup-{plain.uid}", 1)
    owner = {"apiVersion": "v1", "kind": "Pod", "name": plain.name, "uid": plain.uid, "controller": True}
    group["metadata"]["ownerReferences"] = [owner]
    group = cluster.apply(group | {"status": {"phase": "Running"}})
    cluster.patch(plain, {"metadata": {"annotations": {keys.GROUP_NAME: group.name}}})
    before = group.uid
    take_over(cluster)
    assert ([each.uid for each in cluster.list("PodGroup")], plain.running) == ([before], 1)
