"""The life of the Service, host lists and keys."""

import copy
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_ssh_public_key

from pumice.api.effects import Create
from pumice.controllers.job.plugins import JOB_PLUGINS
from tests.controllers.plugins.jobs import files, run
from tests.support import manifests
from tests.support.plane import eventually

KINDS = ("Service", "NetworkPolicy", "ConfigMap", "Secret")


def owned(cluster):
    return [found.manifest for kind in KINDS for found in cluster.list(kind)]


def ssh_files(cluster):
    return files(cluster.get("Secret", "train-ssh").manifest)


def scaled(spec, workers):
    tasks = copy.deepcopy(spec["tasks"])
    tasks[-1]["replicas"] = workers
    return {"spec": {"tasks": tasks}}


@pytest.mark.parametrize("action", ["RestartPod", "RestartTask", "RestartJob"])
def test_a_restart_keeps_the_service_host_lists_and_keys(cluster, action):
    job = run(cluster, {"mpi": []}, policies=[{"event": "PodFailed", "action": action}])
    before, worker = owned(cluster), job.pods[1]
    failed = worker.uid
    cluster.patch(worker, {"status": {"phase": "Failed"}})
    cluster.advance("1m")
    cluster.restart()
    cluster.advance("1m")
    assert (job.running, len(before)) == (3, 4)
    assert worker.uid != failed
    assert owned(cluster) == before


def test_scaling_renews_the_host_lists_and_not_the_secret(cluster):
    job = run(cluster, {"mpi": []})
    before = ssh_files(cluster)
    for workers in (3, 2):
        cluster.patch(job, scaled(job.spec, workers))
        cluster.advance("1m")
        assert cluster.get("ConfigMap", "train-svc").manifest["data"]["VC_WORKER_NUM"] == str(workers)
        assert ssh_files(cluster) == before


def test_a_deleted_host_list_does_not_block_scaling(cluster):
    job = run(cluster, {"svc": []})
    cluster.delete(cluster.get("ConfigMap", "train-svc"))
    cluster.patch(job, scaled(job.spec, 3))
    cluster.advance("1m")
    assert job.running == 4
    assert cluster.get("ConfigMap", "train-svc").manifest["data"]["VC_WORKER_NUM"] == "3"


def test_a_create_whose_reply_is_lost_is_repeated_harmlessly(cluster):
    lose = iter([0])
    cluster.refuse(
        lambda request: next(lose, None) if isinstance(request, Create) and request.ssh_keys else None
    )
    job = run(cluster, {"mpi": []})
    assert next(lose, None) is None
    assert (job.running, len(owned(cluster))) == (3, 4)


def test_a_service_of_someone_else_is_reported_and_survives_the_job(cluster):
    theirs = cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "train"}})
    job = run(cluster, {"svc": []})
    assert "Cannot create Service train" in job.status["state"]["message"]
    cluster.delete(job)
    cluster.advance("1m")
    assert owned(cluster) == [theirs.manifest]


def test_a_finished_job_gives_its_objects_up(cluster):
    job = run(cluster, {"mpi": []}, [manifests.task("master", runs_for="1m")])
    assert len(owned(cluster)) == 4
    cluster.advance("2m")
    assert (job.phase, owned(cluster)) == ("Completed", [])


def test_given_keys_are_stored_with_a_last_newline(cluster):
    arguments = ["--ssh-private-key=-----BEGIN KEY-----\r\nAA==", "--ssh-public-key", "ssh-rsa AA== me"]
    job = run(cluster, {"ssh": [*arguments, "--ssh-key-file-path=/home/me/.ssh"]})
    stored = ssh_files(cluster)
    assert stored["id_rsa"] == "-----BEGIN KEY-----\nAA==\n"
    assert stored["id_rsa.pub"] == stored["authorized_keys"] == "ssh-rsa AA== me\n"
    assert job.pods[0].spec["volumes"][0]["secret"]["defaultMode"] == 0o644


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH's client")
@pytest.mark.parametrize("host", ["train-worker-1", "train-worker-1.train", "train-worker-9"])
def test_ssh_finds_a_pod_by_either_name_and_one_that_is_added_later(cluster, tmp_path, host):
    run(cluster, {"ssh": ["--ssh-port=2222"]})
    (tmp_path / "config").write_text(ssh_files(cluster)["config"])
    # -G prints the settings, and connects to nothing.
    settings = subprocess.check_output(["ssh", "-GT", "-F", tmp_path / "config", host], text=True)
    assert {f"hostname {host.partition('.')[0]}.train", "port 2222"} <= set(settings.splitlines())


def test_a_real_api_server_takes_a_job_with_every_plugin_from_start_to_end(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1)
    plane.start_kubelet()
    plane.run_pumice()
    plugins = {name: [] for name in JOB_PLUGINS} | {
        "pytorch": ["--wait-master-enabled"],
        "ray": ["--head=master", "--headContainer=main", "--workerContainer=main"],
    }
    tasks = [manifests.task("master"), manifests.task("worker", 2)]
    policies = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    plane.create(manifests.job("train", tasks, namespace=plane.namespace, plugins=plugins, policies=policies))

    def running():
        return len(plane.list("pods", fields="status.phase=Running"))

    def objects():
        found = (each["metadata"] for kind in KINDS for each in plane.list(kind))
        return [metadata["name"] for metadata in found if metadata.get("ownerReferences")]

    eventually(lambda: running() == 3)
    assert objects() == ["train", "train-head-svc", "train", "train-svc", "train-ssh"]
    before = files(plane.get("secret", "train-ssh"))
    key = load_pem_private_key(before["id_rsa"].encode(), None)
    assert (key.key_size, key.public_key()) == (2048, load_ssh_public_key(before["authorized_keys"].encode()))

    plane.patch("vcjob", "train", scaled(plane.get("vcjob", "train")["spec"], 3))
    eventually(lambda: running() == 4)
    assert files(plane.get("secret", "train-ssh")) == before
    assert plane.get("configmap", "train-svc")["data"]["VC_WORKER_NUM"] == "3"

    plane.patch("pod", "train-master-0", {"status": {"phase": "Succeeded"}}, subresource="status")
    eventually(lambda: plane.get("vcjob", "train")["status"]["state"]["phase"] == "Completed")
    eventually(lambda: not objects())
