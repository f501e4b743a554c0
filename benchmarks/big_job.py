"""What a big Job's pod events cost its controller: `python -m benchmarks.big_job`.

Every pod starts and then succeeds, each event in a step of its own, on a Job with timed policies.
"""

import time
from statistics import median

from benchmarks.workloads import Jobs
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.core import Options, build_core
from pumice.kube.client import typed
from pumice.runtime.core import Core
from pumice.simulator.simulation import Simulation

_POLICIES = [
    {"event": "PodPending", "action": "RestartPod", "timeout": "1h"},
    {"event": "PodFailed", "action": "RestartPod"},
    {"event": "PodEvicted", "action": "RestartJob", "timeout": "10m"},
]
_SECONDS_BETWEEN_EVENTS = 0.01


def seconds_for(pods: int) -> float:
    simulation = Simulation(_controllers)
    server = simulation.server

    def set_status(kind: type[Job | Pod | PodGroup], name: str, status: Json) -> None:
        metadata = {"name": name, "namespace": "default"}
        server.apply(typed(kind.api, {"metadata": metadata, "status": status}))
        simulation.advance(_SECONDS_BETWEEN_EVENTS)

    _, job = next(Jobs(nodes=0, gangs=1, size=pods).submitted())
    job["spec"]["policies"] = _POLICIES
    server.apply(typed(Job.api, job))
    simulation.advance(1)
    set_status(PodGroup, next(iter(server[PodGroup].values())).object.name, {"phase": "Inqueue"})
    simulation.advance(10)
    names = [stored.object.name for stored in server[Pod].values()]

    started = time.process_time()
    for phase in ("Running", "Succeeded"):
        for name in names:
            set_status(Pod, name, {"phase": phase})
    took = time.process_time() - started
    status = server[Job]["default/job-0"].object.status
    if (status.state.phase, status.succeeded) != ("Completed", pods):
        raise SystemExit(f"The Job did not complete: {status}")
    return took


def _controllers() -> Core:
    return build_core(Options(components=("controllers",)))[0]


if __name__ == "__main__":
    small, large = (median(seconds_for(pods) for _ in range(3)) for pods in (500, 5000))
    print(f"500 pods: {small:.2f} s; 5,000 pods: {large:.2f} s; {large / small:.1f} times as long")
