"""Delayed actions, run by the installed command on a real API server."""

import signal

from pumice.api import keys
from tests.controllers.stories import on
from tests.support import manifests
from tests.support.plane import eventually


def test_timers_replace_a_stuck_pod_are_cancelled_and_survive_a_kill(plane, either_crds):
    plane.add_nodes(1)
    plane.start_kubelet()
    pumice = plane.run_pumice()

    def submit(name, policy, **options):
        tasks = [manifests.task("worker", 2, **options)]
        return plane.create(manifests.job(name, tasks, namespace=plane.namespace, policies=[policy]))

    def uid(name):
        return plane.get("pod", name)["metadata"]["uid"]

    def annotate(name, notes):
        eventually(lambda: plane.patch("pod", name, {"metadata": {"annotations": notes}}))

    def status(name):
        return plane.get("vcjob", name)["status"]

    submit("stuck", on("PodPending", "RestartPod", "4s"), starts_after="never")
    recovering = submit("recovering", on("PodEvicted", "RestartJob", "1m"))
    failing = submit("failing", on("PodFailed", "RestartJob", "4s"))

    annotate("stuck-worker-1", {keys.START_AFTER: "0s"})
    stuck, healthy = eventually(lambda: (uid("stuck-worker-0"), uid("stuck-worker-1")))
    eventually(lambda: uid("stuck-worker-0") != stuck)
    annotate("stuck-worker-0", {keys.START_AFTER: "0s"})
    eventually(lambda: all(status(name)["running"] == 2 for name in ("stuck", "recovering", "failing")))

    plane.delete("pod", "recovering-worker-0")
    eventually(lambda: plane.events(recovering, "ActionCancelled"))

    peer = uid("failing-worker-1")
    annotate("failing-worker-0", {keys.RUN_FOR: "0s", keys.EXIT_CODE: "1"})
    eventually(lambda: plane.events(failing, "ExecuteAction"))
    pumice.stop(signal.SIGKILL)
    assert "RestartJob" in status("failing")["controlledResources"][keys.LEDGER]
    assert uid("failing-worker-1") == peer

    successor = plane.run_pumice()
    eventually(lambda: uid("failing-worker-1") != peer and status("failing")["running"] == 2)
    assert [status(name).get("retryCount", 0) for name in ("stuck", "recovering", "failing")] == [0, 0, 1]
    assert uid("stuck-worker-1") == healthy
    assert " ERROR " not in pumice.log + successor.log
