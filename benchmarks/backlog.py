"""What a backlog costs a new Job, on the simulator: `python -m benchmarks.backlog`.

10,000 Jobs wait in 500 queues at their capability. Timed is the CPU from creating a Job to its last bind.
"""

import argparse
import time
from statistics import median

from benchmarks.workloads import Jobs
from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Api, Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import Queue
from pumice.core import Options, build_core
from pumice.kube.client import typed
from pumice.runtime.garbage import collect_seldom
from pumice.scheduler.config import Config, default_config, preset
from pumice.simulator.simulation import Simulation

NODES, QUEUES, WAITING, SIZE, NEWCOMERS = 1000, 500, 10_000, 8, 41


def measure(config: Config) -> tuple[float, float, float]:
    """A new Job without the backlog and with it, and a minute in which nothing happens; in seconds."""
    simulation = Simulation(lambda: build_core(Options(config))[0])
    workload = Jobs(NODES, gangs=QUEUES + WAITING + 2 * NEWCOMERS, size=SIZE)
    jobs = (body for _, body in workload.submitted())

    def apply(api: Api, body: Json) -> None:
        simulation.server.apply(typed(api, body))

    def submit(queue: str) -> str:
        job = next(jobs)
        apply(Job.api, job | {"spec": job["spec"] | {"queue": queue}})
        return job["metadata"]["name"]

    def newcomer() -> float:
        started = time.process_time()
        name = submit(keys.DEFAULT_QUEUE)
        simulation.advance(0)
        took = time.process_time() - started
        if not simulation.server[Pod][f"default/{name}-worker-{SIZE - 1}"].object.spec.node_name:
            raise SystemExit(f"{name} was not bound.")
        simulation.advance(0.3)
        return took

    for api, body in workload.cluster():
        apply(api, body)
    for number in range(QUEUES):
        apply(
            Queue.api, {"metadata": {"name": f"team-{number}"}, "spec": {"capability": {keys.GPU: str(SIZE)}}}
        )
        submit(f"team-{number}")
    simulation.advance(5)
    alone = median(newcomer() for _ in range(NEWCOMERS))
    for number in range(WAITING):
        submit(f"team-{number % QUEUES}")
    simulation.advance(5)
    behind = median(newcomer() for _ in range(NEWCOMERS))
    started = time.process_time()
    simulation.advance(60)
    return alone, behind, time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu-cluster", action="store_true", help="use that configuration, not the default")
    collect_seldom()
    alone, behind, minute = measure(
        preset("gpu-cluster") if parser.parse_args().gpu_cluster else default_config()
    )
    print(f"{1000 * alone:.1f} ms alone, {1000 * behind:.1f} ms with the backlog: {behind / alone:.2f} times")
    print(f"Retrying the backlog costs {minute:.1f} s of CPU a minute")
