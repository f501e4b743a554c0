"""Jobs and other workloads, run by the installed command on a real API server."""

from pumice.api import keys
from tests.support import manifests
from tests.support.plane import eventually


def start(plane, nodes, gpu):
    plane.add_nodes(nodes, gpu=gpu)
    plane.start_kubelet()
    return plane.run_pumice()


def submit(plane, name, pods=1, queue=None, **options):
    tasks = [manifests.task("worker", pods, **options)]
    return plane.create(manifests.job(name, tasks, namespace=plane.namespace, queue=queue))


def status_in(plane, name, phase):
    """The Job's status, once it is in that phase."""

    def reached():
        status = plane.get("vcjob", name)["status"]
        assert status["state"]["phase"] == phase, status
        return status

    return eventually(reached)


def pods_of(plane, name):
    return plane.list("pods", f"{keys.JOB_NAME}={name}")


def allocated_gpus(plane):
    return plane.get("queue", "default")["status"].get("allocated", {}).get(keys.GPU, "0")


def test_jobs_complete_fail_and_wait_with_a_reason(plane, either_crds):
    pumice = start(plane, nodes=2, gpu=6)
    submit(plane, "good", 2, runs_for="0s")
    bad = submit(plane, "bad", 2, runs_for="0s", exit_code=3)
    lost = submit(plane, "lost", queue="research", runs_for="0s")
    submit(plane, "gang", 3, gpu=4)

    good = status_in(plane, "good", "Completed")
    assert [condition["status"] for condition in good["conditions"]] == ["Pending", "Running", "Completed"]
    assert (good["succeeded"], status_in(plane, "bad", "Failed")["failed"]) == (2, 2)
    eventually(lambda: plane.events(bad, "TooFewSucceeded"))

    eventually(lambda: plane.events(lost, "QueueNotFound"))
    assert status_in(plane, "lost", "Pending")["state"]["message"] == "Queue research does not exist"
    plane.create(manifests.queue("research"))
    status_in(plane, "lost", "Completed")

    # Twelve GPUs are free, but only two of the three pods fit.
    eventually(lambda: keys.GPU in status_in(plane, "gang", "Pending")["state"]["message"])
    gang = pods_of(plane, "gang")
    assert [pod["spec"].get("nodeName") for pod in gang] == [None] * 3
    for pod in gang:
        eventually(
            lambda pod=pod: any(keys.GPU in e["message"] for e in plane.events(pod, "FailedScheduling"))
        )

    plane.add_nodes(1, gpu=6)
    assert status_in(plane, "gang", "Running")["running"] == 3
    for pod in gang:
        eventually(lambda pod=pod: plane.events(pod, "Scheduled"))
    eventually(lambda: allocated_gpus(plane) == "12")
    eventually(lambda: [group["status"]["phase"] for group in plane.list("podgroups")] == ["Running"])

    for pod in gang:
        plane.patch("pod", pod["metadata"]["name"], {"metadata": {"annotations": {keys.RUN_FOR: "0s"}}})
    status_in(plane, "gang", "Completed")
    eventually(lambda: allocated_gpus(plane) == "0" and not plane.list("podgroups"))
    assert " ERROR " not in pumice.log


def test_a_pod_that_does_not_decode_is_still_its_jobs(plane):
    plane.use_crds("pumice")
    pumice = start(plane, nodes=1, gpu=0)
    policies = [{"event": "PodEvicted", "action": "AbortJob", "timeout": "1s"}]
    tasks = [manifests.task("worker", 2)]
    plane.create(manifests.job("train", tasks, namespace=plane.namespace, policies=policies))
    status_in(plane, "train", "Running")
    year_zero = {"status": {"startTime": "0000-01-01T00:00:00Z"}}
    plane.patch("pod", "train-worker-0", year_zero, subresource="status")
    eventually(lambda: status_in(plane, "train", "Running")["unknown"] == 1)

    for node in plane.list("nodes"):
        plane.patch("node", node["metadata"]["name"], {"spec": {"unschedulable": True}})
    plane.delete("pod", "train-worker-1", grace=0)
    eventually(lambda: plane.get("vcjob", "train")["status"]["state"]["reason"] == "PodEvicted")
    eventually(lambda: all("deletionTimestamp" in pod["metadata"] for pod in pods_of(plane, "train")))
    assert " ERROR " not in pumice.log


def workload(api_version, kind, restart, **spec):
    labels = {"app": kind.lower()}
    template = manifests.template(labels=labels, schedulerName="volcano", restartPolicy=restart)
    selector = {"selector": {"matchLabels": labels}} if api_version == "apps/v1" else {}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": kind.lower(), "annotations": {keys.GROUP_MIN_MEMBER: "2"}},
        "spec": {"template": template, **selector, **spec},
    }


def test_kubernetes_own_workloads_get_a_group_run_and_give_it_up(managed_plane):
    plane = managed_plane
    pumice = start(plane, nodes=1, gpu=0)
    plane.create(manifests.pod("solo", namespace=plane.namespace))
    plane.create(workload("apps/v1", "Deployment", "Always", replicas=2))
    plane.create(workload("apps/v1", "StatefulSet", "Always", replicas=2, podManagementPolicy="Parallel"))
    plane.create(workload("batch/v1", "Job", "Never", parallelism=2))

    eventually(lambda: [pod["status"]["phase"] for pod in plane.list("pods")] == ["Running"] * 7)
    groups = plane.list("podgroups")
    sizes = [
        (group["metadata"]["ownerReferences"][0]["kind"], group["spec"]["minMember"]) for group in groups
    ]
    assert sorted(sizes) == [("Job", 2), ("Pod", 1), ("ReplicaSet", 2), ("StatefulSet", 2)]

    plane.patch("deployment", "deployment", {"spec": {"replicas": 0}})
    plane.patch("statefulset", "statefulset", {"spec": {"replicas": 0}})
    plane.patch("jobs.batch", "job", {"spec": {"suspend": True}})
    eventually(lambda: len(plane.list("podgroups")) == len(plane.list("pods")) == 1)

    plane.patch("jobs.batch", "job", {"spec": {"suspend": False}})
    eventually(lambda: [pod["status"]["phase"] for pod in plane.list("pods")] == ["Running"] * 3)
    assert " ERROR " not in pumice.log
