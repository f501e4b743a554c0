"""A small cluster with Pumice running as in production, for the benchmarks that watch it over time."""

import asyncio
import urllib.request
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.contenders import PUMICE
from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Json
from pumice.kube.client import connect
from pumice.live.install import install
from pumice.local.control_plane import ControlPlane
from pumice.local.kubelet import simulated_kubelet
from pumice.local.nodes import simulated_node
from pumice.local.processes import free_ports

USER = "pumice"


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    pid: int
    address: str

    def scrape(self) -> list[str]:
        """The series on /metrics."""
        with urllib.request.urlopen(f"http://{self.address}/metrics", timeout=30) as reply:
            return [line for line in reply.read().decode().splitlines() if not line.startswith("#")]


@contextmanager
def running_rig(nodes: int, scheduler_conf: str, apiserver_flags: Sequence[str] = ()) -> Iterator[Rig]:
    with ControlPlane(controller_manager=True, apiserver_flags=apiserver_flags) as plane:
        asyncio.run(_furnish(plane, nodes))
        plane.start_controller_manager()
        # A name of its own tells its requests from the kubelet's in the audit log.
        pair = plane.authority.client(USER, "system:masters")
        user = {"client-certificate-data": pair.certificate, "client-key-data": pair.key}
        kubeconfig = plane.write_kubeconfig(USER, {key: b64encode(pem).decode() for key, pem in user.items()})
        address = f"127.0.0.1:{free_ports(1)[0]}"
        flags = (
            f"--kubeconfig={kubeconfig}",
            f"--listen-address={address}",
            f"--scheduler-conf={scheduler_conf}",
        )
        process, _ = plane.processes.start(PUMICE, "run", *flags)
        with simulated_kubelet(plane.kubeconfig):
            yield Rig(plane, process.pid, address)


async def _furnish(plane: ControlPlane, nodes: int) -> None:
    async with connect(plane.kubeconfig) as client:
        await install(client)
        for number in range(nodes):
            await client.create(Node.api, simulated_node(f"gpu-{number}"))


def job(
    name: str, pods: int, gpu: int, *, cpu: str = "1", annotations: Json | None = None, **spec: object
) -> Json:
    resources = {"limits": {"cpu": cpu, keys.GPU: str(gpu)}}
    template = {
        "metadata": {"labels": {"run": name}, "annotations": annotations or {}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": f"trainer:{name}", "resources": resources}],
        },
    }
    tasks = [{"name": "worker", "replicas": pods, "template": template}]
    return {"metadata": {"name": name, "namespace": "default"}, "spec": {"tasks": tasks, **spec}}
