"""Which pods a Job has: finished indexes, dependencies, scaling, partitions and volumes."""

import pytest

from tests.controllers.stories import (
    assert_quiet,
    command,
    creates,
    end,
    on,
    pod,
    replaced,
    said,
    start,
    uids,
    unstick,
)
from tests.support.manifests import task


def after(*names, **more):
    return {"dependsOn": {"name": list(names), **more}}


def scale(cluster, job, replicas):
    tasks = [job.spec["tasks"][0] | {"replicas": replicas, "minAvailable": replicas}]
    cluster.patch(job, {"spec": {"tasks": tasks, "minAvailable": replicas}})
    cluster.advance(5)


@pytest.mark.parametrize("pause", [None, 5])
def test_succeeded_pods_still_count_when_they_are_deleted(cluster, pause):
    job = start(cluster, on("PodEvicted", "AbortJob"), pods=4)
    for index in (0, 1):
        end(cluster, index, 0)
        if pause:
            cluster.advance(pause)
        cluster.delete(pod(cluster, index))
    cluster.advance(5)
    cluster.restart()
    cluster.advance(5)
    assert (job.phase, job.status["succeeded"], len(creates(cluster))) == ("Running", 2, 4)
    for action in ("AbortJob", "ResumeJob"):
        command(cluster, action)
        cluster.advance(5)
    assert (job.running, list(uids(job))) == (2, ["worker-2", "worker-3"])
    for index in (2, 3):
        end(cluster, index, 0)
    cluster.advance(5)
    assert (job.phase, job.status["succeeded"]) == ("Completed", 4)


def test_a_restart_of_the_job_runs_succeeded_pods_again(cluster):
    job = start(cluster, on("PodFailed", "RestartJob"))
    end(cluster, 0, 0)
    end(cluster, 1, 0)
    cluster.advance(5)
    cluster.delete(pod(cluster, 0))
    end(cluster, 2, 1)
    cluster.advance(5)
    assert (job.running, job.status.get("succeeded", 0), job.group.spec["minMember"]) == (3, 0, 3)


def test_a_deleted_failed_pod_runs_again(cluster):
    job = start(cluster)
    end(cluster, 0, 1)
    cluster.advance(5)
    cluster.delete(pod(cluster, 0))
    cluster.advance(5)
    assert (job.running, job.status.get("failed", 0)) == (3, 0)


def test_a_chain_of_dependencies_starts_in_order_under_the_default_min_available(cluster):
    tasks = [
        task("last", task_spec=after("middle")),
        task("middle", 2, starts_after="10s", task_spec=after("first")),
        task("first", starts_after="10s"),
    ]
    job = start(cluster, on("Unknown", "AbortJob"), on("PodFailed", "RestartJob"), tasks=tasks)
    for _ in range(2):
        assert (list(uids(job)), job.bound) == (["first-0"], 1)
        cluster.advance(10)
        assert (len(job.pods), job.bound) == (3, 3)
        cluster.advance(10)
        assert (job.phase, job.running, job.group.spec["minMember"]) == ("Running", 4, 4)
        end(cluster, "last-0", 1)
        cluster.advance(5)


@pytest.mark.parametrize(("iteration", "early"), [("any", True), ("all", False)])
def test_a_task_waits_for_any_or_all_of_its_dependencies(cluster, iteration, early):
    waiting = task(task_spec=after("a", "b", iteration=iteration))
    job = start(cluster, tasks=[task("a", runs_for="1s"), task("b", starts_after="never"), waiting])
    assert ("worker-0" in uids(job)) == early
    unstick(cluster, "b-0")
    cluster.advance(5)
    assert (job.phase, job.running) == ("Running", 2)


@pytest.mark.parametrize(
    ("policies", "phase"), [([], "Failed"), ([on("PodFailed", "RestartPod", "5s")], "Pending")]
)
def test_a_failed_dependency_fails_the_job_unless_a_policy_mends_it(cluster, policies, phase):
    job = start(cluster, *policies, tasks=[task("a", starts_after="never"), task(task_spec=after("a"))])
    end(cluster, "a-0", 1)
    cluster.advance(20)
    assert (job.phase, list(uids(job))) == (phase, ["a-0"])
    assert ("DependencyFailed" in job.reasons) == (phase == "Failed")


def test_min_success_completes_a_job_whose_other_pods_never_started(cluster):
    tasks = [task("quick", runs_for="1s"), task(starts_after="never")]
    assert start(cluster, tasks=tasks, spec={"minSuccess": 1}).phase == "Completed"


def test_scaling_adds_and_removes_the_highest_indexes_and_is_no_eviction(cluster):
    job = start(cluster, on("*", "AbortJob"))
    before = uids(job)
    for replicas in (5, 2, 3):
        scale(cluster, job, replicas)
        assert list(uids(job)) == [f"worker-{index}" for index in range(replicas)]
        assert (job.phase, job.status["running"], job.group.spec["minMember"]) == (
            "Running",
            replicas,
            replicas,
        )
    assert replaced(job, before) == ["worker-2"]
    assert_quiet(cluster)


def test_an_index_that_is_scaled_away_takes_its_timer_and_its_restarts_along(cluster):
    job = start(cluster, on(1, "RestartPod"), on(2, "AbortJob", "1m"), spec={"maxRetry": 2})
    for code in (1, 2):
        end(cluster, 2, code)
        cluster.advance(5)
    scale(cluster, job, 2)
    scale(cluster, job, 3)
    end(cluster, 2, 1)
    cluster.advance("5m")
    assert (job.phase, job.running, len(said(job, "ActionCancelled"))) == ("Running", 3, 1)


def test_partitions_label_the_pods_and_shape_the_group(cluster):
    policy = {"totalPartitions": 2, "partitionSize": 2, "minPartitions": 1}
    job = start(cluster, tasks=[task("worker", 4, task_spec={"partitionPolicy": policy})])
    assert [each.labels["volcano.sh/partition-id"] for each in job.pods] == ["0", "0", "1", "1"]
    (sub_group,) = job.group.spec["subGroupPolicy"]
    assert (sub_group["subGroupSize"], sub_group["minSubGroups"], job.group.spec["minMember"]) == (2, 1, 2)


def test_a_claim_is_made_once_is_mounted_and_outlives_a_restart(cluster):
    request = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    job = start(cluster, spec={"volumes": [{"mountPath": "/data", "volumeClaim": request}]})
    (claim,) = cluster.list("PersistentVolumeClaim")
    uid = claim.uid
    command(cluster, "RestartJob")
    cluster.advance(5)
    assert [each.uid for each in cluster.list("PersistentVolumeClaim")] == [uid]
    assert (claim.spec, job.spec["volumes"][0]["volumeClaimName"]) == (request, claim.name)
    assert job.status["controlledResources"][f"volume-pvc-{claim.name}"] == claim.name
    spec = pod(cluster, 0).spec
    (volume,) = spec["volumes"]
    assert volume["persistentVolumeClaim"] == {"claimName": claim.name}
    assert spec["containers"][0]["volumeMounts"] == [{"name": volume["name"], "mountPath": "/data"}]


def test_a_missing_claim_holds_the_job_for_as_long_as_it_takes_and_says_so(cluster):
    volumes = [{"mountPath": path, "volumeClaimName": "corpus"} for path in ("/first", "/second")]
    job = start(cluster, spec={"volumes": volumes})
    cluster.advance("1h")
    assert (job.phase, job.pods) == ("Pending", [])
    assert said(job, "PVCError") == ["PersistentVolumeClaim corpus does not exist"]
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "corpus"}})
    cluster.advance(5)
    assert [mount["mountPath"] for mount in pod(cluster, 0).spec["containers"][0]["volumeMounts"]] == [
        "/first"
    ]


def test_the_host_lists_follow_scaling_and_the_ssh_secret_is_left_alone(cluster):
    job = start(cluster, spec={"plugins": {"svc": [], "ssh": []}})
    (hosts,), (secret,) = cluster.list("ConfigMap"), cluster.list("Secret")
    before = dict(secret.manifest["data"])
    scale(cluster, job, 4)
    assert "train-worker-3" in hosts.manifest["data"]["worker.host"]
    assert secret.manifest["data"] == before
