"""The real Volcano on a test's control plane, from the programs in $PUMICE_TEST_VOLCANO. All on loopback."""

import os
from pathlib import Path

import pytest

from benchmarks.volcano import CONTROLLERS, webhook_configurations, webhook_flags
from pumice.local.processes import free_ports
from tests.support import manifests
from tests.support.plane import Refused, eventually

NAMESPACE = "volcano-system"
_PROGRAMS = ("vc-scheduler", "vc-controller-manager", "vc-webhook-manager")


def volcano_programs():
    """Skips the test without them."""
    if not (folder := os.environ.get("PUMICE_TEST_VOLCANO")):
        pytest.skip(f"set PUMICE_TEST_VOLCANO to a folder that holds {', '.join(_PROGRAMS)}")
    return Path(folder).resolve()


def deployment(name, replicas, *, namespace="default", labels=None, annotations=None, **options):
    labels = labels or {"app": name}
    template = manifests.template(labels=labels, restartPolicy="Always", **options)
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def stand_in(name, labels):
    """A Deployment for the guide's commands to scale. The program itself runs outside the cluster."""
    return deployment(name, 1, namespace=NAMESPACE, labels=labels, nodeName="node-0")


class Volcano:
    def __init__(self, plane, programs):
        self._plane, self._programs = plane, programs
        self._port = free_ports(1)[0]
        self._running = []

    def install(self):
        """Its namespace, webhook configurations, and Deployments."""
        plane = self._plane
        plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for name in ("volcano-scheduler", "volcano-controllers", "volcano-admission"):
            plane.create(stand_in(name, {"app": name.removesuffix("s")}))
        for configuration in webhook_configurations(plane.control, self._port):
            plane.create(configuration)

    def start_webhooks(self):
        self._start("vc-webhook-manager", *webhook_flags(self._port))
        eventually(self.admits)

    def admits(self):
        """Whether a Queue can be created just now."""
        queue = manifests.queue("probe", parent="root")
        try:
            self._plane.request("POST", f"/apis/{manifests.SCHEDULING}/queues", queue, dryRun="All")
        except Refused as refusal:
            return "failed calling webhook" not in refusal.message
        return True

    def start(self):
        """Neither program listens on a port unless it is asked for metrics or health checks."""
        self._start("vc-controller-manager", "--leader-elect", CONTROLLERS)
        self._start("vc-scheduler", "--leader-elect", "--cache-dumper=false")

    def stop(self):
        while self._running:
            self._running.pop().stop()

    def _start(self, program, *flags):
        plane = self._plane
        self._running.append(
            plane.start(self._programs / program, f"--kubeconfig={plane.kubeconfig}", *flags)
        )
