"""Volcano as a contender: its own CRDs, webhooks, controllers and scheduler, from a build made elsewhere."""

import subprocess
import time
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from subprocess import Popen

import uvloop

from benchmarks.contenders import LIMITED, Contender
from pumice.api.meta import Api, Json
from pumice.kube.client import connect
from pumice.local.control_plane import ControlPlane
from pumice.local.processes import free_ports

_WEBHOOKS = {
    "/jobs/mutate": ("Mutating", "batch.volcano.sh", ["CREATE"]),
    "/jobs/validate": ("Validating", "batch.volcano.sh", ["CREATE", "UPDATE"]),
    "/queues/mutate": ("Mutating", "scheduling.volcano.sh", ["CREATE"]),
    "/queues/validate": ("Validating", "scheduling.volcano.sh", ["CREATE", "UPDATE", "DELETE"]),
    "/podgroups/validate": ("Validating", "scheduling.volcano.sh", ["CREATE"]),
}
"""Those that its chart switches on for these kinds."""

CONTROLLERS = "--controllers=+job-controller,+pg-controller,+queue-controller,+gc-controller"
_HEAD_START = 5.0


class Volcano(Contender):
    """None of its programs listens on a port, but for the webhooks on loopback."""

    serves_volcano = True

    def __init__(self, programs: Path, crds: Path, sampling: Sequence[str], workers: int) -> None:
        self._programs, self._crds = programs.resolve(), crds
        self._sampling, self._workers = sampling, workers

    async def install(self, plane: ControlPlane) -> None:
        kubectl = (plane.binaries.kubectl, f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}")
        for verb in (["create", "--validate=false"], ["wait", "--for=condition=Established"]):
            subprocess.run(
                [*kubectl, *verb, f"--filename={self._crds}"], check=True, stdout=subprocess.DEVNULL
            )

    def start_helpers(self, plane: ControlPlane) -> list[Popen[bytes]]:
        (port,) = free_ports(1)
        uvloop.run(_register_webhooks(plane, port))
        helpers = [
            self._start(plane, "vc-webhook-manager", *webhook_flags(port)),
            self._start(
                plane,
                "vc-controller-manager",
                "--leader-elect=false",
                CONTROLLERS,
                f"--worker-threads={self._workers}",
            ),
        ]
        time.sleep(_HEAD_START)
        return helpers

    def start(self, plane: ControlPlane) -> Popen[bytes]:
        flags = ("--leader-elect=false", "--cache-dumper=false", *self._sampling)
        return self._start(plane, "vc-scheduler", *flags)

    def _start(self, plane: ControlPlane, program: str, *flags: str) -> Popen[bytes]:
        kubeconfig = f"--kubeconfig={plane.kubeconfig}"
        return plane.processes.start(self._programs / program, kubeconfig, *LIMITED, *flags)[0]


def webhook_flags(port: int) -> list[str]:
    return [
        "--listen-address=127.0.0.1",
        f"--port={port}",
        f"--webhook-url=https://127.0.0.1:{port}",
        f"--enabled-admission={','.join(_WEBHOOKS)}",
        "--ca-cert-file=ca.crt",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
    ]


def webhook_configurations(plane: ControlPlane, port: int) -> list[Json]:
    configurations = []
    for path, (kind, group, operations) in _WEBHOOKS.items():
        _, resource, verb = path.split("/")
        rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": operations}
        webhook = {
            "name": f"{verb}{resource[:-1]}.volcano.sh",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "rules": [rule],
            "clientConfig": {
                "url": f"https://127.0.0.1:{port}{path}",
                "caBundle": b64encode(plane.authority.certificate).decode(),
            },
        }
        configurations.append(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": f"{kind}WebhookConfiguration",
                "metadata": {"name": f"volcano-admission-service-{resource}-{verb}"},
                "webhooks": [webhook],
            }
        )
    return configurations


async def _register_webhooks(plane: ControlPlane, port: int) -> None:
    async with connect(plane.kubeconfig) as client:
        for each in webhook_configurations(plane, port):
            await client.create(
                Api(each["apiVersion"], each["kind"], f"{each['kind'].lower()}s", False), each
            )
