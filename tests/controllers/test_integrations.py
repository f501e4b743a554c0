"""Other projects' PodGroups, written in the order that those projects write them."""

import pytest

from pumice.api import keys
from tests.support import integrations, manifests
from tests.support.integrations import owner


@pytest.fixture(autouse=True)
def _two_gpus_and_a_queue(cluster):
    cluster.add_nodes(2, gpu=1)
    cluster.add_queue("research")


def write(cluster, *objects):
    handles = [cluster.apply(each) for each in objects]
    cluster.advance("10s")
    return handles


def test_a_kubeflow_trainjob_is_resized_while_suspended_and_then_runs(cluster):
    workload = integrations.trainer()
    (group,) = write(cluster, workload.group)
    cluster.patch(group, {"spec": {"minMember": 9, "minResources": {keys.GPU: "9"}}})
    cluster.advance("10s")
    write(cluster, workload.group, *workload.pods)
    assert (group.phase, group.running) == ("Running", 2)
    assert cluster.get("Queue", "research").status["allocated"][keys.GPU] == "2"


def test_the_training_operator_sees_admission_before_it_creates_any_pod(cluster):
    busy = cluster.add_gang("busy", 2, gpu=1, runs_for="1m")
    cluster.advance("5s")
    workload = integrations.training_operator()
    (group,) = write(cluster, workload.group)
    assert group.phase == "Pending"
    cluster.advance("2m")
    assert (busy.phase, group.phase) == ("Completed", "Inqueue")
    write(cluster, *workload.pods)
    assert (group.phase, group.running) == ("Running", 2)


def test_sparks_group_has_no_spec_and_gets_its_owner_after_the_driver(cluster):
    workload = integrations.spark()
    (group,) = write(cluster, workload.group)
    (driver,) = write(cluster, workload.pods[0])
    cluster.patch(group, {"metadata": {"ownerReferences": [driver.object.as_owner()]}})
    assert driver.phase == "Running"
    write(cluster, workload.pods[1])
    assert (group.phase, group.running, len(cluster.list("PodGroup"))) == ("Running", 2, 1)


def test_the_spark_operators_driver_waits_until_its_executors_would_fit(cluster):
    workload = integrations.spark_operator()
    group, driver = write(cluster, workload.group, workload.pods[0])
    assert (group.phase, driver.node) == ("Pending", None)
    cluster.add_nodes(1, gpu=1)
    cluster.advance("10s")
    assert driver.phase == "Running"
    write(cluster, *workload.pods[1:])
    assert group.running == 3


def test_a_ray_cluster_is_resized_while_it_waits_and_while_it_runs(cluster):
    workload = integrations.kuberay()
    group, *_, last = write(cluster, workload.group, *workload.pods)
    assert (group.phase, group.bound) == ("Pending", 0)
    cluster.delete(last)
    cluster.patch(group, {"spec": {"minMember": 2, "minResources": manifests.resources(cpu=2, gpu=2)}})
    cluster.advance("10s")
    assert (group.phase, group.running) == ("Running", 2)

    cluster.patch(group, {"spec": workload.group["spec"]})
    write(cluster, workload.pods[2])
    cluster.advance("10m")
    assert group.running == 2
    cluster.add_nodes(1, gpu=1)
    cluster.advance("10s")
    assert (group.phase, group.running) == ("Running", 3)


@pytest.mark.parametrize(("min_member", "leader_starts_alone"), [(3, False), (1, True)])
def test_a_leaderworkersets_leader_exists_before_its_group(cluster, min_member, leader_starts_alone):
    cluster.add_nodes(1, gpu=1)
    workload = integrations.leader_worker_set(min_member=min_member)
    (leader,) = write(cluster, workload.pods[0])
    assert (leader.node, cluster.list("PodGroup")) == (None, [])
    workload.group["metadata"]["ownerReferences"] = [leader.object.as_owner()]
    (group,) = write(cluster, workload.group)
    assert (leader.phase == "Running") == leader_starts_alone
    write(cluster, *workload.pods[1:])
    assert (group.phase, group.running) == ("Running", 3)


@pytest.mark.parametrize(("exit_code", "phase"), [(0, "Completed"), (1, "Failed")])
def test_a_job_that_an_argo_workflow_owns_ends_in_a_phase_that_argo_waits_for(cluster, exit_code, phase):
    argo = ("argoproj.io/v1alpha1", "Workflow")
    workflow = cluster.apply({"apiVersion": argo[0], "kind": argo[1], "metadata": {"name": "pipeline"}})
    manifest = manifests.job("step", [manifests.task(pods=2, runs_for="1s", exit_code=exit_code)])
    manifest["metadata"]["ownerReferences"] = [owner(*argo, workflow.name, workflow.uid)]
    (job,) = write(cluster, manifest)
    assert job.status["state"]["phase"] == phase
    cluster.delete(workflow)
    cluster.advance("1m")
    assert (job.exists, cluster.list("Pod"), cluster.list("PodGroup")) == (False, [], [])
