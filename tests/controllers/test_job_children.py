"""What a Job turns into: the names, labels and defaults that Volcano's users and tools rely on."""

import pytest

from pumice.api.effects import Create
from pumice.api.kubernetes.pod import Pod
from tests.support.manifests import job, task


def test_a_job_gets_its_defaults_stored_in_its_spec(cluster):
    training = cluster.submit("training", tasks=[task("", 2), task("", 3, min_available=0)])
    cluster.advance("5s")
    spec = training.spec
    assert (spec["schedulerName"], spec["queue"]) == ("volcano", "default")
    assert (spec["minAvailable"], spec["maxRetry"]) == (2, 3)
    assert [(t["name"], t["minAvailable"], t["maxRetry"]) for t in spec["tasks"]] == [
        ("default0", 2, 3),
        ("default1", 0, 3),
    ]


def test_the_group_and_the_pods_have_upstreams_names_and_keys(cluster):
    cluster.add_nodes(1)
    cluster.add_queue("research")
    manifest = job(
        "mnist",
        [task("ps", 1), task("worker", 2, labels={"own": "label"}, annotations={"own": "note"})],
        namespace="vision",
        queue="research",
    )
    manifest["metadata"]["labels"] = {"team": "a", "volcano.sh/preemptable": "true"}
    manifest["metadata"]["annotations"] = {
        "memo": "x",
        "volcano.sh/jdb-min-available": "1",
        "volcano.sh/jdb-max-unavailable": "2",
    }
    mnist = cluster.apply(manifest)
    cluster.advance("5s")

    group, pods = mnist.group, mnist.pods
    assert group.name == f"mnist-{mnist.uid}"
    assert group.labels == mnist.labels
    assert group.annotations == mnist.annotations | {"volcano.sh/job-version": "0"}
    assert (group.spec["minMember"], group.spec["queue"]) == (3, "research")
    assert group.spec["minTaskMember"] == {"ps": 1, "worker": 2}
    assert [pod.name for pod in pods] == ["mnist-ps-0", "mnist-worker-0", "mnist-worker-1"]
    both = {
        "volcano.sh/job-name": "mnist",
        "volcano.sh/queue-name": "research",
        "volcano.sh/task-spec": "worker",
        "volcano.sh/task-index": "1",
    }
    assert pods[2].labels == both | {
        "own": "label",
        "volcano.sh/job-namespace": "vision",
        "volcano.sh/preemptable": "true",
    }
    assert pods[2].annotations == both | {
        "own": "note",
        "scheduling.k8s.io/group-name": group.name,
        "volcano.sh/job-version": "0",
        "volcano.sh/job-retry-count": "0",
        "volcano.sh/template-uid": "mnist-worker",
        "volcano.sh/jdb-min-available": "1",
    }
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "mnist", "uid": mnist.uid}
    for child in (group, *pods):
        [reference] = child.manifest["metadata"]["ownerReferences"]
        assert reference == owner | {"controller": True, "blockOwnerDeletion": True}


def test_a_template_gets_from_the_job_only_what_it_leaves_out(cluster):
    cluster.add_nodes(1)
    cluster.add_priority_class("high", 100)
    cluster.add_priority_class("low", 1)
    own = {"priorityClassName": "low", "dnsPolicy": "Default", "schedulerName": "other"}
    tasks = [task("bare", hostNetwork=True, futureField=1), task("own", hostNetwork=True, **own)]
    training = cluster.submit("training", tasks=tasks, priority_class="high")
    cluster.advance("5s")
    bare, chosen = (pod.spec for pod in training.pods)
    assert [bare[field] for field in own] == ["high", "ClusterFirstWithHostNet", "volcano"]
    assert bare["futureField"] == 1
    assert {field: chosen[field] for field in own} == own
    assert training.group.spec["priorityClassName"] == "high"


def test_min_resources_are_spelt_as_a_resource_quota_counts(cluster):
    worker = task("worker", 4, cpu="500m", memory="1Gi", gpu=2)
    worker["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "2"
    training = cluster.submit("training", tasks=[worker], min_available=3)
    cluster.advance("5s")
    assert training.group.spec["minResources"] == {
        "pods": "3",
        "count/pods": "3",
        "cpu": "1500m",
        "requests.cpu": "1500m",
        "limits.cpu": "6",
        "memory": "3Gi",
        "requests.memory": "3Gi",
        "nvidia.com/gpu": "6",
        "requests.nvidia.com/gpu": "6",
    }


def unequal_tasks():
    return [
        task("small", 3, min_available=2, cpu=1),
        task("large", 3, min_available=1, cpu=10, priorityClassName="high"),
    ]


@pytest.mark.parametrize(("min_available", "cpu"), [(2, "20"), (3, "12"), (4, "22"), (6, "33")])
def test_min_resources_take_tasks_by_priority_and_their_minimums_first(cluster, min_available, cpu):
    cluster.add_priority_class("high", 100)
    training = cluster.submit("training", tasks=unequal_tasks(), min_available=min_available)
    cluster.advance("5s")
    assert training.group.spec["minResources"]["cpu"] == cpu


def test_min_resources_follow_a_priority_class_that_comes_after_the_job(cluster):
    training = cluster.submit("training", tasks=unequal_tasks(), min_available=2)
    cluster.advance("5s")
    cluster.add_priority_class("high", 100)
    cluster.advance("5s")
    assert training.group.spec["minResources"]["cpu"] == "20"


def test_yaml_keys_with_nothing_after_them_mean_no_key(cluster):
    cluster.add_nodes(1)
    worker = task(nodeSelector=None, tolerations=None)
    worker["template"]["metadata"] = None
    training = cluster.submit("training", tasks=[worker])
    cluster.advance("5s")
    assert training.phase == "Running"


def test_pods_are_made_only_once_the_group_is_admitted(cluster):
    training = cluster.submit("training", pods=2, gpu=8)
    cluster.advance("1m")
    assert (training.group.phase, training.pods) == ("Pending", [])
    cluster.add_nodes(2, gpu=8)
    cluster.advance("5s")
    assert training.running == 2


def test_a_job_larger_than_one_batch_makes_each_pod_once(cluster):
    cluster.add_nodes(3, cpu=128)
    training = cluster.submit("training", pods=300)
    cluster.advance("5s")
    assert training.status["running"] == 300
    assert sum(isinstance(w.effect, Create) and w.effect.kind is Pod for w in cluster.writes) == 300


@pytest.mark.parametrize("child", ["pod", "group"])
def test_a_deleted_child_is_made_again(cluster, child):
    cluster.add_nodes(1)
    training = cluster.submit("training", pods=2)
    cluster.advance("5s")
    lost = training.pods[0] if child == "pod" else training.group
    uid = lost.uid
    cluster.delete(lost)
    cluster.advance("5s")
    assert lost.uid != uid
    assert (training.phase, training.running, training.group.phase) == ("Running", 2, "Running")


def test_a_namesake_waits_for_the_old_pods_and_does_not_count_them(cluster):
    cluster.add_nodes(1)
    first = cluster.submit("training", pods=2, stops_after="30s")
    cluster.advance("5s")
    cluster.delete(first)
    second = cluster.submit("training", pods=2)
    cluster.advance("10s")
    assert (second.phase, second.pods) == ("Pending", [])
    cluster.advance("30s")
    assert (second.phase, second.running) == ("Running", 2)
    assert "reason" not in second.status["state"]


def test_a_refused_task_is_said_on_the_job_and_holds_up_no_other_task(cluster):
    cluster.add_nodes(1)
    tasks = [task("refused", 200, min_available=0, priorityClassName="high", cpu="10m"), task("fine")]
    training = cluster.submit("training", tasks=tasks)
    cluster.advance("2m")
    assert [pod.name for pod in training.pods] == ["training-fine-0"]
    assert "no PriorityClass with name high" in training.status["state"]["message"]
    assert 1 <= training.reasons.count("FailedCreate") <= 3

    cluster.add_priority_class("high", 100)
    cluster.advance("1m")
    assert len(training.pods) == 201
    assert training.status["state"]["message"] == "0/1 nodes are available: 1 Too many pods."
