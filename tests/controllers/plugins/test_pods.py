"""What each plugin writes into a pod."""

import copy
import json
import os
import subprocess

import pytest

from pumice.api.volcano.batch import JobSpec, Task
from pumice.controllers.job.plugins import JOB_PLUGINS, Plugins
from tests.controllers.plugins.jobs import env, run
from tests.support.manifests import task

SETUP = [{"name": "setup", "image": "trainer"}]


def test_env_svc_and_ssh_reach_init_containers_too(cluster):
    job = run(cluster, {"ssh": [], "svc": [], "env": []}, [task("gpu-worker", 2, initContainers=SETUP)])
    pod = job.pods[1]
    assert (job.running, pod.spec["hostname"], pod.spec["subdomain"]) == (2, "train-gpu-worker-1", "train")
    lists = {
        name: {"configMapKeyRef": {"name": "train-svc", "key": name}}
        for name in ("VC_GPU_WORKER_HOSTS", "VC_GPU_WORKER_NUM")
    }
    for field in ("containers", "initContainers"):
        assert env(pod, field) == {"VK_TASK_INDEX": "1", "VC_TASK_INDEX": "1", **lists}
        assert pod.spec[field][0]["volumeMounts"] == [
            {"name": "train-svc", "mountPath": "/etc/volcano"},
            {"name": "train-ssh", "mountPath": "/root/.ssh", "subPath": ".ssh"},
        ]
    assert pod.spec["volumes"][1]["secret"]["defaultMode"] == 0o600
    assert cluster.get("ConfigMap", "train-svc").manifest["data"] == {
        "gpu_worker.host": "train-gpu-worker-0.train\ntrain-gpu-worker-1.train",
        "VC_GPU_WORKER_HOSTS": "train-gpu-worker-0.train,train-gpu-worker-1.train",
        "VC_GPU_WORKER_NUM": "2",
    }


def test_svc_obeys_its_switches_and_a_templates_own_names(cluster):
    switches = ["--disable-network-policy", "-publish-not-ready-addresses=T", "--inject-hosts-env=false"]
    job = run(cluster, {"svc": switches}, [task("db", 2, hostname="store", subdomain="lab")])
    assert (job.pods[0].spec["hostname"], job.pods[0].spec["subdomain"], env(job.pods[0])) == (
        "store",
        "lab",
        {},
    )
    assert cluster.get("ConfigMap", "train-svc").manifest["data"]["db.host"] == "store.lab"
    assert cluster.get("Service", "train").spec["publishNotReadyAddresses"]
    assert not cluster.list("NetworkPolicy")


def test_two_pytorch_masters_get_ranks_of_their_own_which_hcclrank_sees(cluster):
    plugins = {"hcclrank": [], "pytorch": ["--master=lead"]}
    job = run(cluster, plugins, [task("lead", 2), task("worker", 2)])
    assert [env(pod)["RANK"] for pod in job.pods] == ["0", "1", "2", "3"]
    assert [pod.annotations["hccl/rankIndex"] for pod in job.pods] == ["0", "1", "2", "3"]
    shared = {"MASTER_ADDR": "train-lead-0.train", "MASTER_PORT": "23456", "WORLD_SIZE": "4"}
    assert all(shared.items() <= env(pod).items() for pod in job.pods)


def test_hcclrank_numbers_pods_itself_but_keeps_what_is_set(cluster):
    tasks = [task("master", 1, annotations={"hccl/rankIndex": "7"}), task("other"), task("worker", 2)]
    job = run(cluster, {"hcclrank": []}, tasks)
    assert [pod.annotations.get("hccl/rankIndex") for pod in job.pods] == ["7", None, "1", "2"]


def test_pytorch_leaves_a_job_without_a_master_alone(cluster):
    job = run(cluster, {"pytorch": []}, [task("worker", 2)])
    assert job.running == 2
    assert "RANK" not in env(job.pods[0])


@pytest.mark.parametrize("status", [0, 1])
def test_a_worker_waits_for_its_master_until_the_timeout(cluster, tmp_path, status):
    master, worker, _ = run(cluster, {"pytorch": ["--wait-master-enabled", "--wait-master-timeout=0"]}).pods
    assert "initContainers" not in master.spec
    (tmp_path / "nc").write_text(f'#!/bin/sh\necho "$@"\nexit {status}\n')
    (tmp_path / "nc").chmod(0o700)
    *command, host, _, timeout = worker.spec["initContainers"][0]["command"]
    assert host == "train-master-0.train"
    # Nothing can listen on port 0.
    done = subprocess.run(
        [*command, "127.0.0.1", "0", timeout],
        env={"PATH": f"{tmp_path}:{os.defpath}"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (status, "-z 127.0.0.1 0\n")


def test_mpi_brings_svc_and_ssh_and_lists_the_workers_for_the_master(cluster):
    job = run(cluster, {"mpi": []})
    master, worker, _ = job.pods
    assert job.spec["plugins"] == {"mpi": [], "svc": [], "ssh": []}
    assert env(master)["MPI_HOST"] == "train-worker-0.train,train-worker-1.train"
    assert "MPI_HOST" not in env(worker)
    assert worker.spec["containers"][0]["ports"] == [{"name": "mpijob-port", "containerPort": 22}]


def test_a_pod_on_the_hosts_network_claims_a_port_once(cluster):
    containers = [{"name": name, "image": "trainer"} for name in ("main", "logs")]
    [pod] = run(cluster, {"mpi": []}, [task("master", hostNetwork=True, containers=containers)]).pods
    assert [len(container.get("ports", ())) for container in pod.spec["containers"]] == [1, 0]


def test_tensorflow_describes_the_cluster_by_role(cluster):
    job = run(cluster, {"tensorflow": ["--chief=master", "--port=5000"]})
    assert json.loads(env(job.pods[2])["TF_CONFIG"]) == {
        "cluster": {
            "chief": ["train-master-0.train:5000"],
            "worker": ["train-worker-0.train:5000", "train-worker-1.train:5000"],
        },
        "task": {"type": "worker", "index": 1},
    }


def test_a_lone_tensorflow_pod_gets_no_cluster(cluster):
    assert "TF_CONFIG" not in env(run(cluster, {"tensorflow": []}, [task()]).pods[0])


def test_ray_starts_a_head_and_workers_that_join_it(cluster):
    job = run(cluster, {"ray": ["--head=master", "--headContainer=main", "--workerContainer=main"]})
    head, worker, _ = (pod.spec["containers"][0] for pod in job.pods)
    assert head["command"][2] == (
        "ray start --head --block --dashboard-host=0.0.0.0 --port=6379"
        " --dashboard-port=8265 --ray-client-server-port=10001"
    )
    assert worker["command"] == ["sh", "-c", "ray start --block --address=train-master-0.train:6379"]
    service = cluster.get("Service", "train-head-svc").spec
    assert [port["containerPort"] for port in head["ports"]] == [
        port["targetPort"] for port in service["ports"]
    ]
    assert service["selector"]["volcano.sh/task-spec"] == "master"


def test_no_plugin_changes_the_template():
    container = {
        "name": "head",
        "env": [{"name": "A", "value": "1"}],
        "ports": [{"containerPort": 80}],
        "volumeMounts": [],
    }
    spec = {"containers": [container], "initContainers": SETUP, "volumes": []}
    pod = {"metadata": {"name": "train-master-0", "annotations": {"a": "b"}}, "spec": spec}
    before, master = copy.deepcopy(pod), Task("master", 2, template=pod)
    listed = dict.fromkeys(JOB_PLUGINS) | {"ray": ("--head=master",)}
    assert Plugins("train", JobSpec(plugins=listed), [master]).prepare(pod, master, 0) != before
    assert pod == before
