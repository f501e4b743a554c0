"""The installed command on a real API server. The tests are broad, because each start of it costs CPU."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import yaml

from pumice import crds
from pumice.api.permissions import PERMISSIONS
from tests.support import manifests
from tests.support.plane import Refused, eventually

RBAC, ADMISSION = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
QUEUES = "queues.scheduling.volcano.sh"


@pytest.fixture
def make(plane):
    """Creates objects of kinds that the plane does not sweep up."""
    made = []

    def create(api_version, kind, name, metadata=None, **fields):
        metadata = {"name": name, **(metadata or {})}
        made.append(plane.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}))

    yield create
    for each in made:
        with suppress(Refused):
            plane.delete(each["kind"], each["metadata"]["name"], namespace=each["metadata"].get("namespace"))


def doctor(plane, *arguments, status):
    """The findings, by code."""
    done = plane.pumice("doctor", "-o", "json", *arguments)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    report, found = json.loads(done.stdout), {}
    assert report["version"] == 1
    for finding in (finding for section in report["sections"] for finding in section["findings"]):
        assert finding["fix"] or finding["severity"] == "ok"
        found.setdefault(finding["code"], []).append(finding)
    return found


def one(found, code, severity, *words):
    [finding] = [each for each in found[code] if all(word in each["message"] for word in words)]
    assert finding["severity"] == severity
    return finding


def deploy(plane, name, container, *, labels=None, replicas=1, **spec):
    labels = labels or {"name": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", **container}], **spec}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    plane.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})


def webhook(plane, make, name, service, resource, policy="Fail"):
    """Nothing of the resource is written afterwards, so it is never called."""
    plural, _, group = resource.partition(".")
    hook = {
        "name": name,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": policy,
        "clientConfig": {"service": {"namespace": plane.namespace, "name": service}},
        "rules": [
            {"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": ["CREATE"]}
        ],
    }
    make(ADMISSION, "ValidatingWebhookConfiguration", name, webhooks=[hook])


def test_a_live_volcano_is_found_with_all_that_it_uses(plane, make):
    plane.use_crds("pumice")
    here = plane.namespace
    conf = "actions: allocate, dance\ntiers: [{plugins: [{name: sla}, {name: mine}]}]"
    make("v1", "ConfigMap", "conf", data={"theirs": conf})
    scheduler = {
        "image": "mirror.example:5000/vc-scheduler:v1.9",
        "args": [
            "--logtostderr",
            "--scheduler-conf",
            "/c/s.conf",
            "--leader-elect=false",
            "--plugins-dir=/p",
        ],
        "volumeMounts": [{"name": "c", "mountPath": "/c"}],
    }
    volume = {"name": "c", "configMap": {"name": "conf", "items": [{"key": "theirs", "path": "s.conf"}]}}
    deploy(plane, "sched", scheduler, volumes=[volume])
    line = f"/manager --lock_object_namespace={here} --frobnicate --controllers=sharding-controller -v=4 2>&1"
    manager = {"image": "renamed", "command": ["sh", "-c", line]}
    deploy(plane, "ctl", manager, labels={"app": "volcano-controller"})
    deploy(plane, "elects", {"image": "vc-controller-manager"})
    deploy(plane, "stopped", {"image": "koord-scheduler"}, replicas=0)
    bare = manifests.pod("desched", namespace=here)
    bare["spec"]["containers"][0]["command"] = ["/koord-descheduler"]
    plane.create(bare)
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    held = {"holderIdentity": "host_1", "leaseDurationSeconds": 600, "renewTime": now}
    make("coordination.k8s.io/v1", "Lease", "vc-controller-manager", spec=held)

    grouped = {"volcano.sh/resource-group": "a"}
    for number in range(5):
        plane.create(manifests.pod(f"p{number}", namespace=here, annotations=grouped))
    plane.create(manifests.queue("plain"))
    vgpu = {"volcano.sh/vgpu-number": 1}
    plane.create(manifests.pod("shared", namespace=here, extra=vgpu))
    plane.create(
        manifests.pod("mig", namespace=here, extra=vgpu, annotations={"volcano.sh/vgpu-mode": "mig"})
    )
    plane.create(manifests.pod("not-ours", namespace=here, extra=vgpu, schedulerName="other"))

    make("v1", "Service", "up", spec={"clusterIP": "None", "ports": [{"port": 443}]})
    endpoints = {"addressType": "FQDN", "endpoints": [{"addresses": ["admission.invalid"]}]}
    make(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "up",
        {"labels": {"kubernetes.io/service-name": "up"}},
        **endpoints,
    )
    webhook(plane, make, "validatejob.volcano.sh", "up", "jobs.batch.volcano.sh")
    webhook(plane, make, "down.example.com", "gone", "podgroups.scheduling.volcano.sh")
    webhook(plane, make, "lenient.example.com", "gone", "jobs.batch.volcano.sh", "Ignore")
    webhook(plane, make, "unrelated.example.com", "gone", "widgets.example.com")

    found = doctor(plane, status=1)
    fix = one(found, "RivalNotElecting", "blocker", "Volcano's scheduler")["fix"]
    assert fix == f"kubectl -n {here} scale deployment sched --replicas=0"
    one(found, "RivalOnOtherLease", "blocker", f"{here}/vc-controller-manager")
    one(found, "RivalElecting", "warning", "volcano-system/vc-controller-manager")
    one(found, "LeaseTaken", "warning", "host_1")
    assert f"Pod {here}/desched" in one(found, "RivalRunning", "blocker", "Koordinator")["message"]
    assert "down.example.com" in one(found, "WebhookDown", "blocker")["fix"]
    one(found, "WebhookOfVolcano", "warning", "jobs.batch.volcano.sh")
    one(found, "ConfigurationRefused", "blocker", "dance", f"{here}/conf")
    one(found, "ConfigurationRefused", "blocker", "mine")
    one(found, "SettingDiffers", "note", "sla")
    one(found, "FlagRefused", "blocker", "--plugins-dir")
    one(found, "FlagRefused", "blocker", "--frobnicate")
    one(found, "FlagRefused", "blocker", "sharding-controller")
    assert len(found["FlagRefused"]) == 3
    one(found, "FlagIgnored", "note", "--logtostderr")
    pods = one(found, "FieldDiffers", "warning")
    assert (pods["count"], pods["examples"]) == (5, [f"{here}/p{number}" for number in range(3)])
    assert one(found, "FeatureUnsupported", "blocker", "MIG")["examples"] == [f"{here}/mig"]
    assert one(found, "SharingOff", "blocker")["examples"] == [f"{here}/shared"]


def test_permissions_are_those_of_the_deployment_and_what_cannot_be_read_is_a_finding(plane, make, tmp_path):
    plane.use_crds("pumice")
    rules = [{"apiGroups": [p.group], "resources": [p.resource], "verbs": p.verbs} for p in PERMISSIONS]
    make("v1", "ServiceAccount", "own")
    make(RBAC, "ClusterRole", "doctored", rules=[r for r in rules if r["resources"] != ["secrets"]])
    subject = {"kind": "ServiceAccount", "namespace": plane.namespace, "name": "own"}
    role = {"kind": "ClusterRole", "name": "doctored"}
    make(RBAC, "ClusterRoleBinding", "doctored", roleRef=role, subjects=[subject])
    deploy(plane, "ours", {"image": "pumice:1", "args": ["run"]}, serviceAccountName="own")

    done = plane.pumice("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{plane.namespace}/own may not get, create, delete secrets" in done.stdout
    assert done.stdout.endswith("Blockers: 0. Unchecked: 0. Warnings: 1.\n")

    found = doctor(plane, f"--service-account={plane.namespace}/typo", status=1)
    one(found, "AccountMissing", "blocker")
    one(found, "PermissionMissing", "blocker", "create pods/binding")

    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": plane.kubectl("create", "token", "own").strip()}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    found = doctor(plane, "--kubeconfig", tmp_path / "config", "--scheduler-conf=gpu-cluster", status=3)
    one(found, "Unreadable", "unchecked", "the Deployments")
    one(found, "ConfigurationAccepted", "ok", "gpu-cluster")
    one(found, "PermissionMissing", "warning", "The current user", "secrets")
    assert not {"NoRival", "NoWebhook"} & set(found)

    saved = tmp_path / "configmap.json"
    saved.write_text(json.dumps({"kind": "ConfigMap", "data": {"conf": "actions: allocate"}}))
    found = doctor(plane, "--kubeconfig", tmp_path / "config", "--scheduler-conf", saved, status=3)
    one(found, "ConfigurationAccepted", "ok", "configmap.json")


def test_old_crds_of_a_helm_release_and_a_volcano_outside_the_cluster_are_reported(plane):
    plane.use_crds("none")
    queues, strange = (next(m for m in crds.manifests() if m["metadata"]["name"] == QUEUES) for _ in "ab")
    schema = queues["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del schema["title"], schema["properties"]["status"]["properties"]["completed"]
    del schema["properties"]["spec"]["properties"]["deserved"]
    queues["metadata"]["annotations"] = {
        "meta.helm.sh/release-name": "v",
        "meta.helm.sh/release-namespace": "n",
    }
    strange["metadata"]["name"] = "sweeps.batch.volcano.sh"
    strange["spec"] |= {"group": "batch.volcano.sh", "names": {"kind": "Sweep", "plural": "sweeps"}}
    groups = next(m for m in crds.manifests() if m["spec"]["names"]["kind"] == "PodGroup")
    groups["spec"]["versions"][0]["name"] = "v1alpha2"
    for crd in (queues, strange, groups):
        plane.create(crd)
    nightly = {"apiVersion": "batch.volcano.sh/v1beta1", "kind": "Sweep", "metadata": {"name": "nightly"}}
    eventually(lambda: plane.request("POST", "/apis/batch.volcano.sh/v1beta1/sweeps", nightly))
    path = f"/apis/{manifests.SCHEDULING}/queues"
    eventually(lambda: plane.request("POST", path, manifests.queue("q"), fieldManager="vc-scheduler"))

    found = doctor(plane, status=1)
    one(found, "CrdMissing", "blocker", "CRD jobs.batch.volcano.sh")
    one(found, "CrdMissing", "warning", "hypernodes")
    one(found, "VersionNotServed", "blocker", "podgroups", "v1alpha2")
    one(found, "StatusPruned", "blocker", "status.completed")
    one(found, "SpecPruned", "warning", "spec.deserved")
    assert one(found, "HelmOwnsCrds", "warning", "helm uninstall", "n/v")["examples"] == [QUEUES]
    assert one(found, "KindNotServed", "blocker", "sweeps")["examples"] == ["nightly"]
    assert one(found, "RivalOutside", "warning", "scheduler")["examples"] == ["Queue q"]
    one(found, "Permitted", "ok", "The current user")


def test_a_shadow_is_not_taken_for_the_pumice_that_will_schedule(plane):
    plane.use_crds("pumice")
    deploy(plane, "theirs", {"image": "vc-scheduler", "args": ["--plugins-dir=/p"]})
    deploy(plane, "shadow", {"image": "pumice", "args": ["run", "--shadow"]}, serviceAccountName="reader")
    found = doctor(plane, status=1)
    one(found, "FlagRefused", "blocker", "--plugins-dir")
    one(found, "Permitted", "ok", "The current user")
