import json
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job
from pumice.diagnosis.whatif import Snapshot
from pumice.inputs.redaction import redacted
from pumice.inputs.workload import read_workload
from pumice.scheduler.config import preset
from pumice.simulator.documents import kind_of
from tests.support import devices, manifests, storage
from tests.support.plane import eventually

SECRET = "hunter2"
VERSION_1 = Path(__file__).with_name("snapshot-v1.json").read_text()


def leaky(**options):
    """The options of a pod template with the secret wherever one can hold it."""
    container = {
        "name": "main",
        "image": "trainer",
        "command": [SECRET],
        "args": [SECRET],
        "workingDir": f"/{SECRET}",
        "env": [{"name": "TOKEN", "value": SECRET}],
        "envFrom": [{"secretRef": {"name": SECRET}}],
        "resources": {"limits": {keys.GPU: "8"}},
    }
    probe = {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": SECRET}]}}
    hooks = {"livenessProbe": probe, "lifecycle": {"preStop": {"exec": {"command": [SECRET]}}}}
    spec = {
        "containers": [container | hooks],
        "initContainers": [container | {"name": "init"}],
        "imagePullSecrets": [{"name": SECRET}],
        "volumes": [{"name": "data", "csi": {"driver": "d", "volumeAttributes": {"key": SECRET}}}],
        "terminationGracePeriodSeconds": 7,
    }
    return {"annotations": {"example.com/token": SECRET, "volcano.sh/token": SECRET}, "spec": spec, **options}


def test_a_saved_cluster_holds_no_secret_and_decides_as_the_live_one(plane, tmp_path):
    plane.use_crds("pumice")
    plane.add_nodes(1, gpu=8)
    plane.run_pumice("--scheduler-conf=gpu-cluster")
    here = {"namespace": plane.namespace}
    plugins = {"ssh": [f"--ssh-private-key={SECRET}", "--ssh-public-key", SECRET, "--ssh-port", "2222"]}
    first = manifests.job("first", [manifests.task(**leaky(runs_for="1h"))], plugins=plugins, **here)
    plane.kubectl("apply", "--filename=-", stdin=json.dumps(first))
    eventually(lambda: [pod for pod in plane.list("pods") if pod["spec"].get("nodeName")])
    opaque = [{"opaque": {"driver": "d.example.com", "parameters": {"key": SECRET}}}]
    for each in (
        manifests.job("second", [manifests.task(**leaky())], **here),
        manifests.reservation("room", **leaky(nodeSelector={"no": "node"})),
        storage.storage_class("snapshot-test", parameters={"key": SECRET}),
        devices.device_class("snapshot-test", config=opaque),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"key": SECRET}},
    ):
        plane.kubectl("apply", "--filename=-", stdin=json.dumps(each))
    try:
        status = {"message": SECRET, "conditions": [{"type": "Custom", "status": "True", "message": SECRET}]}
        plane.patch("pod", "first-worker-0", {"status": status}, subresource="status")
        eventually(lambda: len(plane.list("podgroups")) == 2)
        eventually(
            lambda: keys.CONFIGURATION in plane.get("queue", "root")["metadata"].get("annotations", {})
        )
        plane.pumice("snapshot", "-o", str(saved := tmp_path / "cluster.json"), check=True)
        live = plane.kubectl("get", "nodes,queues,vcjob,podgroups,pods", "--show-managed-fields", "-o=yaml")
    finally:
        plane.delete("storageclass", "snapshot-test")
        plane.delete("deviceclass", "snapshot-test")

    assert SECRET in live
    assert SECRET not in saved.read_text()
    workload = read_workload([str(saved)])
    assert workload.notes == []
    assert workload.options.config == preset("gpu-cluster")
    assert {"Reservation", "StorageClass", "DeviceClass"} <= {each["kind"] for each in workload.documents}
    (listed := tmp_path / "kubectl.yaml").write_text(live)
    for documents in (workload.documents, read_workload([str(listed)]).documents):
        trial = Snapshot(documents, workload.options, workload.taken_at).run()
        [running] = [pod.document for pod in trial.server[Pod].values() if pod.object.spec.node_name]
        assert running["metadata"]["uid"] == plane.get("pod", "first-worker-0")["metadata"]["uid"]
        assert running["metadata"]["annotations"][keys.RUN_FOR] == "1h"
        assert running["spec"]["terminationGracePeriodSeconds"] == 7
        trial.server.delete(Job, f"{plane.namespace}/first")
        trial.server.delete(Pod, f"{plane.namespace}/first-worker-0", grace=0)
        trial.run_until(workload.taken_at + 5)
        assert trial.server[Pod][f"{plane.namespace}/second-worker-0"].object.spec.node_name == "node-0"


@pytest.mark.parametrize(
    "manifest",
    [
        manifests.node("a", gpu=8, labels={"rack": "1"}, taints=["a=b:NoSchedule"]),
        manifests.pod("a", gpu=1, group="g", runs_for="1h", priority=0, nodeSelector={"a": "b"}),
        manifests.queue("a", capability={"cpu": 0}, reclaimable=False),
        manifests.job("a", [manifests.task(pods=0, gpu=1, min_available=0)], plugins={"mpi": ["--master=m"]}),
        manifests.reservation("a", gpu=1),
        manifests.hypernode("a", nodes=["n"], pattern="^n"),
        devices.resource_slice("a", [devices.device("d", taints=[{"key": "k", "effect": "NoSchedule"}])]),
        storage.volume("a", node="n"),
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_what_scheduling_reads_is_kept(manifest):
    kind = kind_of(manifest)
    assert msgspec.convert(redacted(kind, manifest), kind) == msgspec.convert(manifest, kind)


def test_an_ill_typed_template_hides_nothing_in_a_field_that_is_kept():
    template = {"metadata": [SECRET], "spec": {"nodeName": {"key": SECRET}, "containers": SECRET}}
    job = redacted(Job, manifests.job("a", [{"template": template}]))
    assert job["spec"]["tasks"] == [{"template": {"spec": {}}}]


def test_version_1_is_read_and_manifests_change_it(read):
    workload = read(
        more_yaml="{kind: Node, metadata: {name: node-0}, spec: {unschedulable: true}}", a_json=VERSION_1
    )
    assert workload.taken_at == msgspec.convert(json.loads(VERSION_1)["takenAt"], datetime).timestamp()
    assert workload.options.config.actions == ("enqueue", "allocate", "backfill", "reclaim", "preempt")
    [node] = [each for each in workload.documents if each["kind"] == "Node"]
    assert (node["spec"], node["status"]["allocatable"][keys.GPU]) == ({"unschedulable": True}, "8")
    pods = Snapshot(workload.documents, workload.options, workload.taken_at).run().server[Pod].values()
    assert [pod.object.name for pod in pods if pod.object.spec.node_name] == ["first-worker-0"]


def changed(**fields):
    return json.dumps(json.loads(VERSION_1) | fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(version=2, items=7), "format version 2, and this Pumice reads version 1; upgrade Pumice"),
        (changed(version="1"), "format version '1', and this Pumice reads version 1$"),
        (changed(takenAt="noon"), "the snapshot is damaged: takenAt"),
        (VERSION_1[:-200], "not valid"),
        (VERSION_1 * 2, "this is a second snapshot"),
    ],
    ids=["newer", "quoted", "damaged", "cut-short", "twice"],
)
def test_a_snapshot_that_cannot_be_used_is_refused(read, text, message):
    with pytest.raises(PumiceError, match=message):
        read(a_json=text)


def test_what_cannot_be_reproduced_is_noted(read):
    saved = json.loads(VERSION_1)
    published = saved["configuration"] | {"schedulerNames": ["batch"], "withheld": {"extender": ["url"]}}
    items = [*saved["items"], manifests.queue("odd", capability={"cpu": "many"})]
    workload = read(a_json=changed(configuration=published, items=items))
    assert workload.options.scheduler_names == ("batch",)
    assert "the scheduler asks an extender" in workload.notes[0]
    assert workload.notes[1].startswith("skipped what cannot be read: Queue odd (spec.capability.cpu: ")
