"""Swaps the real Volcano for Pumice and back, twice, under running Jobs, by the commands of the guide."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from pumice.api import keys
from pumice.local.control_plane import ControlPlane
from tests.controllers.stories import on
from tests.support import manifests
from tests.support.manifests import task
from tests.support.plane import Plane, eventually
from tests.support.volcano import NAMESPACE, Volcano, deployment, stand_in, volcano_programs

GUIDE = Path(__file__).parents[2] / "docs" / "cutover.md"
PENDING_TIMEOUT = 8


@pytest.fixture
def site():
    programs = volcano_programs()
    with ControlPlane(controller_manager=True) as control:
        plane = Plane(control)
        plane.use_crds("upstream")
        control.start_controller_manager()
        plane.add_nodes(4, gpu=8)
        plane.start_kubelet()
        try:
            yield Site(plane, Volcano(plane, programs))
        finally:
            plane.stop_kubelet()
            for log in sorted(control.folder.glob("[vp]*.log")):
                print(f"--- {log.name}\n{log.read_text()[-3000:]}")


class Site:
    def __init__(self, plane, volcano):
        self.plane, self.volcano, self.pumice = plane, volcano, None

    def follow(self, heading):
        """Run the commands under a heading of the guide, and return what they printed."""
        script = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
        control = self.plane.control
        env = {
            "PATH": f"{control.binaries.kubectl.parent}:{os.environ['PATH']}",
            "KUBECONFIG": str(control.kubeconfig),
            "HOME": str(control.folder),
        }
        how = {"cwd": control.folder, "env": env, "capture_output": True, "text": True, "timeout": 150}
        done = subprocess.run(["bash", "-e", "-c", script], **how)
        assert not done.returncode, done.stderr
        return done.stdout

    def cut_over(self):
        before = self.state()
        self.follow("Save")
        self.follow("Stop Volcano")
        self.volcano.stop()
        self.plane.pumice("install", check=True)
        self.plane.apply(stand_in("pumice", {"app.kubernetes.io/name": "pumice"}))
        self.pumice = self.plane.run_pumice()
        self.assert_undisturbed(before)

    def roll_back(self):
        before = self.state()
        self.follow("Stop Pumice")
        assert self.pumice.stop() == 0
        self.follow("Remove Pumice's policies and gates")
        self.follow("Disarm pending timeouts")
        self.follow("Start Volcano's webhooks")
        self.volcano.start_webhooks()
        self.follow("Start Volcano")
        self.volcano.start()
        self.assert_undisturbed(before, linger=PENDING_TIMEOUT + 2)

    def assert_undisturbed(self, before, linger=2):
        """A new Job that runs shows that whoever is in charge has been through the old ones."""
        self.submit("canary", task())
        self.expect("canary", "Running", patience=60)
        self.plane.delete("vcjob", "canary")
        eventually(lambda: not self.pods("canary"))
        time.sleep(linger)
        after = self.state()
        changed = [key for key in before | after if before.get(key) != after.get(key)]
        assert not changed, "\n".join(f"{key}: {before.get(key)} to {after.get(key)}" for key in changed)
        assert self.follow("Verify") == "No pod was replaced\n"

    def state(self):
        """All that a swap must leave as it is."""
        facts = {
            "pods": lambda pod: (pod["spec"].get("nodeName"), pod["metadata"].get("deletionTimestamp")),
            "vcjob": lambda job: (job["status"]["state"]["phase"], job["status"].get("retryCount", 0)),
            "podgroups": lambda group: (group["spec"]["minMember"], group["spec"]["queue"]),
            "secrets": lambda secret: secret["data"],
            "configmaps": lambda hosts: hosts["data"],
            "services": lambda service: service["spec"],
            "networkpolicies": lambda policy: policy["spec"],
            "persistentvolumeclaims": lambda claim: claim["spec"],
            "queues": lambda queue: queue["status"]["state"],
        }
        return {
            (kind, found["metadata"]["name"]): (found["metadata"]["uid"], fact(found))
            for kind, fact in facts.items()
            for found in self.plane.list(kind)
            if not found["metadata"]["name"].startswith("canary")
        }

    def submit(self, name, *tasks, **spec):
        self.plane.create(manifests.job(name, tasks, **spec))

    def pods(self, job):
        return {pod["metadata"]["uid"] for pod in self.plane.list("pods", f"{keys.JOB_NAME}={job}")}

    def gated(self):
        return [pod for pod in self.plane.list("pods") if pod["spec"].get("schedulingGates")]

    def expect(self, job, phase, patience=40, **counts):
        def reached():
            status = self.plane.get("vcjob", job)["status"]
            assert (status["state"]["phase"], {key: status.get(key, 0) for key in counts}) == (phase, counts)
            return True

        eventually(reached, patience)

    def fail(self, pod):
        state = {"terminated": {"exitCode": 1}}
        ended = {"name": "main", "image": "trainer", "imageID": "", "ready": False, "restartCount": 0}
        status = {"phase": "Failed", "containerStatuses": [ended | {"state": state}]}
        self.plane.patch("pod", pod, {"status": status}, subresource="status")

    def command(self, job, action):
        uid = self.plane.get("vcjob", job)["metadata"]["uid"]
        target = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": job, "uid": uid}
        manifest = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "action": action}
        self.plane.create(manifest | {"metadata": {"generateName": f"{job}-"}, "target": target})

    def assert_restarts(self, job, retries):
        old = self.pods(job)
        self.fail(f"{job}-worker-0")
        self.expect(job, "Running", retryCount=retries, running=len(old))
        assert not old & self.pods(job)

    def add_jobs(self, by):
        """One of each kind, named `by-kind`."""
        workers, restart = task(pods=2), {"policies": [on("PodFailed", "RestartJob")], "maxRetry": 9}
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self.submit(f"{by}-gang", task(pods=2, gpu=4), queue="research")
        self.submit(f"{by}-mpi", task("master"), workers, plugins={"mpi": [], "env": []})
        self.submit(f"{by}-torch", task("master"), workers, plugins={"pytorch": []}, **restart)
        self.submit(f"{by}-restarted", workers, **restart)
        self.submit(f"{by}-half", task("prepare", runs_for="1s"), workers)
        self.submit(f"{by}-waiting", task(pods=5, gpu=8))
        self.submit(f"{by}-claim", task(), volumes=[{"mountPath": "/data", "volumeClaim": claim}])
        self.submit(f"{by}-timed", workers, policies=[on("PodPending", "AbortJob", f"{PENDING_TIMEOUT}s")])
        self.submit(f"{by}-completed", task(runs_for="1s"))
        for kind in ("aborted", "resumed"):
            abort = {"policies": [on("PodFailed", "AbortJob")], "plugins": {"ssh": []}}
            self.submit(f"{by}-{kind}", task(pods=2, min_available=1), **abort)
        gang = {keys.GROUP_MIN_MEMBER: "2"}
        self.plane.create(deployment(f"{by}-serve", 2, annotations=gang, schedulerName="volcano"))

        for kind in ("gang", "mpi", "torch", "restarted", "timed", "aborted", "resumed"):
            self.expect(f"{by}-{kind}", "Running")
        for kind in ("aborted", "resumed"):
            self.fail(f"{by}-{kind}-worker-0")
        self.assert_restarts(f"{by}-restarted", 1)
        for kind in ("aborted", "resumed"):
            self.expect(f"{by}-{kind}", "Aborted")
        self.command(f"{by}-resumed", "ResumeJob")
        # Volcano keeps the failed pod over a resume, and Pumice replaces it.
        self.expect(f"{by}-resumed", "Running", running=1 if by == "old" else 2)
        self.expect(f"{by}-half", "Running", succeeded=1)
        self.expect(f"{by}-completed", "Completed")
        eventually(lambda: self.plane.get("deployment", f"{by}-serve")["status"]["readyReplicas"] == 2)


def test_volcano_and_pumice_take_turns_and_no_pod_restarts(site):
    plane, volcano = site.plane, site.volcano
    volcano.install()
    volcano.start_webhooks()
    volcano.start()
    eventually(lambda: plane.get("queue", "default")["status"]["state"] == "Open", 60)
    plane.create(manifests.queue("research"))
    eventually(lambda: plane.get("queue", "research")["status"]["state"] == "Open")
    site.add_jobs("old")

    site.cut_over()
    site.add_jobs("new")
    site.assert_restarts("old-restarted", 2)
    site.submit("stuck", task(starts_after="1h"), policies=[on("PodPending", "AbortJob", "2s")])
    site.expect("stuck", "Aborted")

    plane.create(manifests.queue("small", capability={"cpu": "2"}))
    site.submit("gated", task(pods=3, min_available=1, annotations={keys.QUEUE_GATE: "true"}), queue="small")
    site.expect("gated", "Running", running=2, pending=1)
    assert site.gated()

    site.roll_back()
    assert not site.gated()
    site.assert_restarts("old-restarted", 3)
    site.assert_restarts("new-restarted", 2)
    site.assert_restarts("new-torch", 1)

    site.cut_over()
    site.assert_restarts("new-restarted", 3)
    site.assert_restarts("old-torch", 1)

    site.roll_back()
    site.assert_restarts("old-torch", 2)


def test_a_volcano_that_elects_and_pumice_keep_each_other_out(site):
    plane, volcano = site.plane, site.volcano
    volcano.install()
    site.follow("Save")
    site.follow("Stop Volcano")

    def holders():
        return {lease["spec"].get("holderIdentity") for lease in plane.list("leases", namespace=NAMESPACE)}

    def writers(job):
        """Who wrote a new Job's status, or its PodGroup."""
        site.submit(job, task(), queue="default", minAvailable=1, schedulerName="volcano")
        site.expect(job, "Running", patience=60)
        time.sleep(4)  # Two rounds of either's election.
        found = plane.get("vcjob", job)
        group = plane.get("podgroup", f"{job}-{found['metadata']['uid']}")
        status = [each for each in found["metadata"]["managedFields"] if each.get("subresource")]
        return {each["manager"] for each in (*status, *group["metadata"]["managedFields"])}

    volcanos = {"vc-controller-manager", "vc-scheduler"}
    volcano.start()
    eventually(lambda: len(holders()) == 2 and plane.get("queue", "default")["status"]["state"] == "Open")
    leaders = holders()
    pumice = plane.run_pumice()
    assert (writers("first"), holders()) == (volcanos, leaders)

    volcano.stop()
    eventually(lambda: not holders() & leaders, 60)
    leaders = holders()
    volcano.start()
    assert (writers("second") & volcanos, holders()) == (set(), leaders)

    assert pumice.stop() == 0
    assert writers("third") == volcanos
