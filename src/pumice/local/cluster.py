"""Everything that `pumice up` runs: the control plane, simulated nodes and their kubelet, and Pumice."""

import asyncio
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.configuration import ConfigMap
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.node import Node
from pumice.kube.client import connect
from pumice.live.install import install
from pumice.local.binaries import find_binaries
from pumice.local.control_plane import ControlPlane
from pumice.local.kubelet import simulated_kubelet
from pumice.local.layout import Layout, rack_discovery
from pumice.local.processes import free_ports
from pumice.local.readiness import becomes_ready

_READY_TIMEOUT = 60.0
# -P keeps the working folder off the import path.
_PUMICE = ("-P", "-c", "from pumice.cli import main; main()")


@dataclass(frozen=True, slots=True)
class LocalCluster:
    plane: ControlPlane
    address: str
    """Where Pumice serves its HTTP routes."""
    log: Path
    """Pumice's own."""
    kubelet: Future[None]

    def check(self) -> None:
        """Raise if any part has stopped."""
        self.plane.processes.check()
        if self.kubelet.done():
            self.kubelet.result()

    def start_dashboard(self) -> str:
        """Returns its address, once it answers."""
        port = free_ports(1)[0]
        flags = (f"--kubeconfig={self.plane.kubeconfig}", f"--port={port}")
        processes = self.plane.processes
        _, log = processes.start(Path(sys.executable), *_PUMICE, "dashboard", *flags, name="dashboard")
        address = f"127.0.0.1:{port}"
        _wait_until_ready(self, "The dashboard", f"http://{address}/", log)
        return address


@contextmanager
def local_cluster(
    console: Console,
    layout: Layout,
    *,
    scheduler_conf: Path | None = None,
    descheduler_conf: Path | None = None,
) -> Iterator[LocalCluster]:
    binaries = find_binaries()
    # The assets that envtest hands out have no controller manager.
    plane = ControlPlane(binaries=binaries, controller_manager=binaries.has("kube-controller-manager"))
    console.print("Starting etcd and kube-apiserver on loopback ...", style="dim")
    with plane:
        console.print("Installing the CRDs, adding nodes and starting Pumice ...", style="dim")
        asyncio.run(_furnish(plane.kubeconfig, layout))
        address = f"127.0.0.1:{free_ports(1)[0]}"
        flags = [f"--kubeconfig={plane.kubeconfig}", f"--listen-address={address}", "--leader-elect=false"]
        if not scheduler_conf and (text := layout.scheduler_conf()):
            scheduler_conf = plane.processes.folder / "scheduler.conf"
            scheduler_conf.write_text(text)
        if scheduler_conf:
            flags.append(f"--scheduler-conf={scheduler_conf.absolute()}")
        if descheduler_conf:
            flags.append(f"--descheduler-conf={descheduler_conf.absolute()}")
        _, log = plane.processes.start(Path(sys.executable), *_PUMICE, "run", *flags, name="pumice")
        if plane.controller_manager:
            plane.start_controller_manager()
        else:
            console.print(
                f"There is no kube-controller-manager in {binaries.folder}: "
                "Deployments make no pods, and a deleted Job leaves its pods behind."
            )
        with simulated_kubelet(plane.kubeconfig) as kubelet:
            cluster = LocalCluster(plane, address, log, kubelet)
            _wait_until_ready(cluster, "Pumice", f"http://{address}/readyz", log)
            yield cluster


async def _furnish(kubeconfig: Path, layout: Layout) -> None:
    async with connect(kubeconfig) as client:
        await install(client)
        for number in range(layout.nodes):
            await client.create(Node.api, layout.node(number))
        if layout.racks:
            configmap = rack_discovery()
            await client.create(Namespace.api, {"metadata": {"name": configmap["metadata"]["namespace"]}})
            await client.create(ConfigMap.api, configmap)


def _wait_until_ready(cluster: LocalCluster, what: str, url: str, log: Path) -> None:
    if not becomes_ready(url, _READY_TIMEOUT, cluster.check):
        raise PumiceError(f"{what} was not ready after {_READY_TIMEOUT:.0f} s:\n{log.read_text()}")
