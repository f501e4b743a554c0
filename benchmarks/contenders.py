"""The programs that are compared."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workloads import Workload
from pumice.local.control_plane import ControlPlane


@dataclass(frozen=True)
class Contender:
    command: Callable[[ControlPlane, Workload], list[str]]
    scheduler_name: str
    serves_volcano: bool = False
    """It reads PodGroups and runs Jobs."""


def _pumice(plane: ControlPlane, workload: Workload) -> list[str]:
    program = str(Path(sys.executable).with_name("pumice"))
    return [program, "run", f"--kubeconfig={plane.kubeconfig}", "--listen-address=127.0.0.1:0"]


def _pumice_for_gpus(plane: ControlPlane, workload: Workload) -> list[str]:
    return [*_pumice(plane, workload), "--scheduler-conf=gpu-cluster"]


def _kube_scheduler(plane: ControlPlane, workload: Workload) -> list[str]:
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 10_000, "burst": 10_000},
        "leaderElection": {"leaderElect": False},
    }
    path = plane.folder / "kube-scheduler.json"
    path.write_text(json.dumps(configuration))
    return [str(plane.binaries.kube_scheduler), f"--config={path}", "--secure-port=0"]


def _bare_loop(plane: ControlPlane, workload: Workload) -> list[str]:
    script = str(Path(__file__).with_name("bare_loop.py"))
    return [sys.executable, script, str(plane.kubeconfig)]


CONTENDERS = {
    "pumice": Contender(_pumice, "volcano", serves_volcano=True),
    "pumice-gpu-cluster": Contender(_pumice_for_gpus, "volcano", serves_volcano=True),
    "kube-scheduler": Contender(_kube_scheduler, "default-scheduler"),
    "bare-loop": Contender(_bare_loop, "bare-loop"),
}
