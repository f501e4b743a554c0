"""The programs that are compared. Each may send as many requests a second as the others."""

import compileall
import json
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from subprocess import Popen

import pumice
from pumice.api import keys
from pumice.kube.client import connect
from pumice.live.install import install
from pumice.local.control_plane import ControlPlane

PUMICE = Path(sys.executable).with_name("pumice")
RATE_LIMIT = 10_000
LIMITED = (f"--kube-api-qps={RATE_LIMIT}", f"--kube-api-burst={RATE_LIMIT}")


class Contender(ABC):
    scheduler_name = keys.DEFAULT_SCHEDULER
    serves_volcano = False
    """It reads PodGroups and runs Jobs."""
    decides = True
    reports_all = False
    """It promises every pod its event and every PodGroup its status, so a run checks those."""

    async def install(self, plane: ControlPlane) -> None:  # noqa: B027
        """Before any object is created."""

    def start_helpers(self, plane: ControlPlane) -> list[Popen[bytes]]:
        """Programs beside the scheduler, which get a head start."""
        return []

    @abstractmethod
    def start(self, plane: ControlPlane) -> Popen[bytes]:
        """The scheduler itself."""


class Pumice(Contender):
    serves_volcano = reports_all = True

    def __init__(self, *flags: str) -> None:
        self._flags = (*LIMITED, "--listen-address=127.0.0.1:0", *flags)

    async def install(self, plane: ControlPlane) -> None:
        compileall.compile_dir(pumice.__path__[0], quiet=1)  # As pip does.
        async with connect(plane.kubeconfig) as client:
            await install(client)

    def start(self, plane: ControlPlane) -> Popen[bytes]:
        return plane.processes.start(PUMICE, "run", f"--kubeconfig={plane.kubeconfig}", *self._flags)[0]


class KubeScheduler(Contender):
    scheduler_name = "default-scheduler"

    def start(self, plane: ControlPlane) -> Popen[bytes]:
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": RATE_LIMIT, "burst": RATE_LIMIT},
            "leaderElection": {"leaderElect": False},
        }
        path = plane.folder / "kube-scheduler.json"
        path.write_text(json.dumps(configuration))
        return plane.processes.start(plane.binaries.kube_scheduler, f"--config={path}", "--secure-port=0")[0]


class BareLoop(Contender):
    scheduler_name = "bare-loop"
    decides = False

    def start(self, plane: ControlPlane) -> Popen[bytes]:
        script = str(Path(__file__).with_name("bare_loop.py"))
        return plane.processes.start(Path(sys.executable), script, str(plane.kubeconfig))[0]
