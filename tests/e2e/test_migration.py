"""Migrations on a real API server, with Kubernetes' own controllers making the replacements."""

import json
import signal

import pytest

from pumice.api import keys
from pumice.api.koordinator.reservation import KOORDINATOR
from tests.support import manifests
from tests.support.plane import PUMICE, eventually

RESTARTS = [{"event": "PodEvicted", "action": "RestartJob"}]


@pytest.fixture
def live(managed_plane):
    """Pumice and a kubelet, with one node of 8 GPUs so far."""
    managed_plane.add_nodes(1, gpu=8)
    managed_plane.start_kubelet()
    pumice = managed_plane.run_pumice()
    yield managed_plane
    assert "Traceback" not in pumice.log


def workload(kind, name, *, gpu, replicas=2, **spec):
    template = manifests.template(
        gpu=gpu, labels={"app": name}, restartPolicy="Always", schedulerName=keys.DEFAULT_SCHEDULER, **spec
    )
    size = {} if kind == "DaemonSet" else {"replicas": replicas}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template, **size},
    }


def add_gang(plane, name, pods, gpu, annotations):
    tasks = [manifests.task("worker", pods, gpu=gpu)]
    job = manifests.job(name, tasks, min_available=pods, policies=RESTARTS, namespace=plane.namespace)
    job["metadata"]["annotations"] = annotations
    plane.create(job)


def running(plane, count):
    """Each pod's node and UID by its name, once exactly so many run."""

    def look():
        pods = plane.list("pods")
        assert [pod["status"]["phase"] for pod in pods] == ["Running"] * count
        assert not any("deletionTimestamp" in pod["metadata"] for pod in pods)
        return {pod["metadata"]["name"]: (pod["spec"]["nodeName"], pod["metadata"]["uid"]) for pod in pods}

    return eventually(look)


def migrate(plane, *arguments, status=0):
    done = plane.pumice("migrate", "-n", plane.namespace, "--ttl=60s", *arguments)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    assert "\x1b" not in done.stdout
    return done.stdout


def test_a_node_is_emptied_of_a_deployment_and_a_statefulset_as_the_dry_run_said(live):
    live.create(workload("Deployment", "web", gpu=2))
    live.create(workload("StatefulSet", "db", gpu=2))
    live.create(workload("DaemonSet", "agent", gpu=0, nodeSelector={"kubernetes.io/hostname": "node-0"}))
    before = running(live, 5)
    live.add_nodes(1, gpu=8)

    said = migrate(live, "--node=node-0", "--dry-run")
    assert said.count("would move from node-0 to node-1") == 4
    assert (live.list("pmj"), live.list("reservations"), running(live, 5)) == ([], [], before)
    assert not live.get("node", "node-0")["spec"].get("unschedulable")

    said = migrate(live, "--node=node-0")
    assert said.count("moved from node-0 to node-1") == 4
    assert "skipped: it belongs to a DaemonSet" in said
    assert "kubectl uncordon node-0" in said
    after = running(live, 5)
    assert [name[:5] for name, (node, _) in after.items() if node == "node-0"] == ["agent"]
    landed = {job["status"]["podRef"]["name"]: job["status"]["podRef"]["uid"] for job in live.list("pmj")}
    assert landed == {name: uid for name, (node, uid) in after.items() if node == "node-1"}
    assert {"db-0", "db-1"} < landed.keys()


@pytest.mark.parametrize("how", ["--job=train", "--node=node-0"])
def test_a_gang_that_opts_in_moves_whole_and_spends_no_retry(live, how):
    add_gang(live, "train", 2, 4, {})
    before = running(live, 2)
    live.add_nodes(1, gpu=8)
    assert f"{keys.MIGRATE}: gang" in migrate(live, how, status=3)

    live.patch("vcjob", "train", {"metadata": {"annotations": {keys.MIGRATE: "gang"}}})
    assert migrate(live, how, "--dry-run").count("would move from node-0 to node-1") == 2
    assert running(live, 2) == before
    said = migrate(live, how)

    assert said.count("created PodMigrationJob") == 1
    assert "Moved 2 of 2 pods." in said
    assert {node for node, _ in running(live, 2).values()} == {"node-1"}
    eventually(lambda: live.get("vcjob", "train")["status"]["state"]["phase"] == "Running")
    assert not live.get("vcjob", "train")["status"].get("retryCount")


def test_a_budget_holds_a_pod_back_and_then_lets_it_go_though_the_command_was_interrupted(live):
    live.create(workload("Deployment", "web", gpu=4))
    before = running(live, 2)
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    live.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    )
    eventually(lambda: live.get("pdb", "web")["status"]["currentHealthy"] == 2)
    live.add_nodes(1, gpu=8)
    pod = min(before)
    assert "would wait" in migrate(live, pod, "--dry-run", status=124)

    command = live.start(PUMICE, "migrate", pod, "-n", live.namespace)
    eventually(lambda: "disruption budget" in command.log)
    assert command.stop(signal.SIGINT) == 130
    [job] = live.list("pmj")
    assert f"kubectl delete podmigrationjob {job['metadata']['name']}" in command.log
    assert running(live, 2) == before
    [row] = live.pumice("reservation", "list", check=True).stdout.splitlines()[1:]
    assert row.split()[1:6] == ["Available", "node-1", "cpu=1,nvidia.com/gpu=4", "<none>", "0"]
    listed = json.loads(live.pumice("reservation", "list", "-o", "json", check=True).stdout)
    assert [each["status"]["nodeName"] for each in listed["items"]] == ["node-1"]

    command = live.start(PUMICE, "migrate", pod, "-n", live.namespace)
    eventually(lambda: f"following PodMigrationJob {job['metadata']['name']}" in command.log)
    live.patch("pdb", "web", {"spec": {"minAvailable": 1}})
    assert command.process.wait(60) == 0, command.log
    assert sorted(node for node, _ in running(live, 2).values()) == ["node-0", "node-1"]


def test_a_pod_is_untouched_if_there_is_no_room_or_the_room_is_on_its_own_node(live):
    live.create(workload("Deployment", "web", gpu=2))
    before = running(live, 2)
    pod = min(before)

    assert "would wait: Unschedulable" in migrate(live, pod, "--dry-run", status=124)
    assert "failed: Timeout" in migrate(live, pod, "--ttl=3s", status=124)
    eventually(lambda: not live.list("reservations"))

    live.create(
        manifests.reservation("mine", gpu=2, owners=[{"labelSelector": {"matchLabels": {"app": "web"}}}])
    )
    spec = {
        "podRef": {"namespace": live.namespace, "name": pod},
        "reservationOptions": {"reservationRef": {"name": "mine"}},
    }
    job = live.create(
        {"apiVersion": KOORDINATOR, "kind": "PodMigrationJob", "metadata": {"name": "stay"}, "spec": spec}
    )
    [event] = eventually(lambda: live.events(job, "ForbiddenMigratePod"))
    status = live.get("pmj", "stay")["status"]
    assert (status["phase"], status["reason"], event["type"]) == ("Failed", "ForbiddenMigratePod", "Warning")
    assert "on the same node as the Pod" in status["message"]
    live.delete("pmj", "stay")
    assert running(live, 2) == before
    assert live.get("reservation", "mine")["status"]["phase"] == "Available"


@pytest.mark.xdist_group("upstream")
def test_a_gang_migrates_on_the_crds_of_volcano_and_koordinator(plane):
    plane.use_crds("upstream")
    plane.add_nodes(1, gpu=8)
    plane.start_kubelet()
    plane.run_pumice()
    add_gang(plane, "train", 2, 4, {keys.MIGRATE: "gang"})
    running(plane, 2)
    plane.add_nodes(1, gpu=8)

    migrate(plane, "train-worker-1")

    assert {node for node, _ in running(plane, 2).values()} == {"node-1"}
    assert not plane.get("vcjob", "train")["status"].get("retryCount")


def test_without_the_two_crds_pumice_says_so_once_each_and_still_schedules(plane):
    plane.use_crds("pumice")
    absent = [f"{plural}.scheduling.koordinator.sh" for plural in ("reservations", "podmigrationjobs")]
    plane.kubectl("delete", "crd", *absent)
    plane.add_nodes(1, gpu=8)
    pumice = plane.run_pumice()
    add_gang(plane, "train", 1, 4, {})

    eventually(lambda: plane.get("pod", "train-worker-0")["spec"]["nodeName"])
    assert [pumice.log.count(name) for name in absent] == [1, 1]
    assert "pumice install" in plane.pumice("migrate", "train-worker-0", "-n", plane.namespace).stderr
    assert "pumice install" in plane.pumice("reservation", "list").stdout
