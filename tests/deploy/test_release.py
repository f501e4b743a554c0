"""Helm on the real API server. No kubelet runs containers here, so the tests run their command lines."""

import json
import re
from datetime import UTC, datetime

import pytest
import yaml

from deploy.render import CHART, find_helm
from pumice import crds
from pumice.api import keys
from pumice.local.processes import free_ports
from tests.support import manifests
from tests.support.account import MANIFEST, NAME, NAMESPACE, token_of
from tests.support.plane import PUMICE, eventually, http_get

DESCHEDULER = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerConfiguration\n"


class Release:
    def __init__(self, plane, folder):
        self.plane, self.folder, self.name = plane, folder, f"pumice-{plane.namespace}"

    def helm(self, command, *arguments):
        homes = {f"HELM_{each}_HOME": self.folder for each in ("CACHE", "CONFIG", "DATA")}
        where = f"--namespace={self.plane.namespace}"
        return self.plane.start(find_helm(), command, self.name, *arguments, where, env=homes)

    def apply(self, command, **values):
        """Returns what the installer printed."""
        file = self.folder / "values.yaml"
        file.write_text(yaml.safe_dump({"leaderElection": {"namespace": self.plane.namespace}, **values}))
        helm, installer = self.helm(command, CHART, f"--values={file}"), f"{self.name}-installer"
        eventually(lambda: helm.process.poll() is not None or self.plane.get("jobs.batch", installer))
        assert helm.process.poll() is None, helm.log
        running = self.start(self.plane.get("jobs.batch", installer))
        assert running.process.wait(60) == 0, running.log

        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        self.plane.patch("jobs.batch", installer, {"status": status}, subresource="status")
        assert helm.process.wait(60) == 0, helm.log
        return dict(line.split(maxsplit=1) for line in running.log.splitlines())

    def start(self, workload):
        """Run the workload's container as its account, changing only the port and where volumes are."""
        plane, pod = self.plane, workload["spec"]["template"]["spec"]
        # The namespace enforces the restricted Pod Security Standard.
        as_pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "admitted"}, "spec": pod}
        plane.request("POST", f"/api/v1/namespaces/{plane.namespace}/pods", as_pod, dryRun="All")

        (container,) = pod["containers"]
        address = f"127.0.0.1:{free_ports(1)[0]}"
        arguments = [each.replace("=:8080", f"={address}") for each in container["args"]]
        sources = {each["name"]: each.get("configMap") for each in pod.get("volumes", ())}
        for mount in container.get("volumeMounts", ()):
            if source := sources[mount["name"]]:
                (folder := self.folder / mount["name"]).mkdir(exist_ok=True)
                for name, text in plane.get("configmap", source["name"])["data"].items():
                    (folder / name).write_text(text)
                arguments = [each.replace(f"={mount['mountPath']}/", f"={folder}/") for each in arguments]
        account = pod["serviceAccountName"]
        token = token_of(plane, plane.namespace, account)
        env = {"KUBECONFIG": plane.control.write_kubeconfig(account, {"token": token})}
        assert container["command"] == [PUMICE.name]
        running = plane.start(PUMICE, *arguments, env=env)
        running.address = address
        return running

    def start_replica(self):
        deployment = self.plane.get("deployment", self.name)
        running = self.start(deployment)
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            path = container[probe]["httpGet"]["path"]
            eventually(
                lambda path=path: (
                    running.process.poll() is not None or http_get(running.address, path)[0] == 200
                )
            )
        assert running.process.poll() is None, running.log
        return running

    def uninstall(self):
        helm = self.helm("uninstall")
        assert helm.process.wait(60) == 0, helm.log


@pytest.fixture
def release(plane, tmp_path):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    plane.patch("namespace", plane.namespace, {"metadata": {"labels": restricted}})
    return Release(plane, tmp_path)


def policies(plane):
    return {binding["spec"]["policyName"] for binding in plane.list("validatingadmissionpolicybindings")}


def assert_policies_admit_only(plane, namespace, account):
    """Another account may write pods and PodGroups too, so only the policies tell the two apart."""
    assert policies(plane) == {policy.name for policy in crds.POLICIES}
    home = plane.new_namespace()
    plane.kubectl("create", "role", "tenant", "--verb=create", "--resource=pods,podgroups", "-n", home)
    plane.kubectl("create", "rolebinding", "tenant", "--role=tenant", "--user=tenant", "-n", home)
    pod = manifests.pod("lent", namespace=home, node="somewhere")
    pod["metadata"]["annotations"][keys.BACKFILLED] = "true"
    group = manifests.pod_group("admitted", 1, namespace=home) | {"status": {"phase": "Inqueue"}}

    def create(obj, user, check):
        how = ("--filename=-", "--dry-run=server", "--validate=false", f"--as={user}", "-n", home)
        return plane.kubectl("create", *how, stdin=json.dumps(obj), check=check)

    for obj, policy in ((pod, "pumice-pods"), (group, "pumice-podgroup-status")):
        eventually(lambda obj=obj, policy=policy: policy in create(obj, "tenant", check=False))
        create(obj, f"system:serviceaccount:{namespace}:{account}", check=True)


def test_a_release_installs_schedules_and_upgrades_and_its_removal_keeps_every_job(plane, release):
    plane.use_crds("none")
    assert set(release.apply("install").values()) == {"created"}
    assert not [each for each in plane.list("clusterroles") if "installer" in each["metadata"]["name"]]

    leader, standby = release.start_replica(), release.start_replica()
    plane.add_nodes(1, gpu=8)
    tenant = plane.new_namespace()
    tasks = [manifests.task("worker", 2, gpu=4)]
    plane.create(manifests.job("training", tasks, namespace=tenant))

    def bound():
        return {
            pod["metadata"]["uid"]
            for pod in plane.list("pods", namespace=tenant)
            if "nodeName" in pod["spec"]
        }

    eventually(lambda: len(bound()) == 2)
    pods = bound()
    assert_policies_admit_only(plane, plane.namespace, release.name)

    # As after a roll-back to Volcano.
    plane.kubectl("scale", "deployment", release.name, "--replicas=0")
    values = {"scheduler": {"preset": "gpu-cluster"}, "descheduler": {"conf": DESCHEDULER}}
    assert set(release.apply("upgrade", **values).values()) == {"unchanged"}
    assert plane.get("deployment", release.name)["spec"]["replicas"] == 2
    successor = release.start_replica()
    assert standby.stop() == leader.stop() == 0
    plane.add_nodes(1, gpu=8)
    plane.create(manifests.job("tuning", tasks, namespace=tenant))
    eventually(lambda: len(bound()) == 4)
    assert successor.stop() == 0
    assert not re.search("forbidden|Traceback", leader.log + standby.log + successor.log)

    release.uninstall()
    assert not plane.list("deployments")
    assert len(plane.list("crd")) == len(crds.DEFINITIONS)
    assert policies(plane) == {policy.name for policy in crds.POLICIES}
    assert len(plane.list("jobs.batch.volcano.sh", namespace=tenant)) == 2
    assert pods < bound()


@pytest.mark.xdist_group("upstream")
def test_a_release_leaves_volcanos_crds_as_they_are(plane, release):
    plane.use_crds("upstream")
    theirs = plane.list("crd")

    said = release.apply("install")
    release.uninstall()

    assert said["jobs.batch.volcano.sh"] == "left alone: something else installed it"
    assert plane.list("crd") == theirs
    assert not policies(plane)


def test_the_plain_manifest_is_accepted_and_its_account_is_confined(plane):
    plane.use_crds("pumice")  # `pumice install`, as in docs/deploy.md
    account = f"--kubeconfig={plane.account.kubeconfig}"
    how = ("--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict")
    plane.kubectl("apply", *how, "--namespace=volcano-system", f"--filename={MANIFEST}")

    assert_policies_admit_only(plane, NAMESPACE, NAME)
    assert plane.kubectl("get", "nodes", account, "--output=name") == ""
    assert "Forbidden" in plane.kubectl("get", "secrets", account, check=False)
    (denial,) = eventually(plane.account.denials)
    assert 'cannot list resource "secrets"' in denial
