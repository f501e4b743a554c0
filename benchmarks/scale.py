"""What ten times the nodes, pods, Jobs or queues cost, with no API server: `python -m benchmarks.scale`.

With `--huge`, it tells instead what bounds a cluster of 50,000 nodes.
"""

import argparse
import multiprocessing
import os
import time
from dataclasses import dataclass, replace
from statistics import median

from benchmarks import huge_cluster
from benchmarks.figures import print_header, print_row, spread
from benchmarks.usage import peak_megabytes
from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import Queue
from pumice.core import Options, build_core
from pumice.local.nodes import simulated_node
from pumice.runtime.garbage import collect_seldom
from pumice.simulator.simulation import Simulation


@dataclass(frozen=True)
class Size:
    """What is not being multiplied stays small, or it would hide the growth of what is."""

    nodes: int = 100
    queues: int = 1
    jobs: int = 10
    replicas: int = 1
    staggered: bool = False
    """Eight Jobs run at once and end at different times, so there are about as many cycles as Jobs."""
    hurried: bool = True
    """More Jobs run for less time each. Otherwise they wait longer, and each minute costs a retry."""


SIZES = {
    "nodes": (Size(nodes=2000, replicas=8), ("nodes",)),
    "pods": (Size(jobs=1, replicas=1000), ("replicas",)),
    "jobs": (Size(jobs=300), ("jobs",)),
    "jobs, most of them waiting": (Size(nodes=1, jobs=100, staggered=True), ("jobs",)),
    "jobs, waiting ten times as long": (Size(nodes=1, jobs=100, staggered=True, hurried=False), ("jobs",)),
    # An idle queue costs next to nothing, so each has a Job.
    "queues": (Size(queues=200, jobs=200), ("queues", "jobs")),
    "queues, most of them waiting": (Size(nodes=1, queues=30, jobs=300, staggered=True), ("queues",)),
}


def measure(size: Size) -> tuple[float, float]:
    """CPU seconds and megabytes to take the cluster in and run every Job from creation to completion."""
    collect_seldom()
    started, before = time.process_time(), peak_megabytes(os.getpid())
    simulation = Simulation(lambda: build_core(Options())[0], keep_log=False)
    server = simulation.server
    for number in range(size.nodes):
        server.apply(simulated_node(f"node-{number}", pods=8 if size.staggered else 110))
    for number in range(size.queues):
        server.apply(
            {"apiVersion": Queue.api.api_version, "kind": "Queue", "metadata": {"name": f"q{number}"}}
        )
    for number in range(size.jobs):
        seconds = (30 + number % 31) * (30 / size.jobs if size.hurried else 1) if size.staggered else 30
        server.apply(_job(f"job-{number}", f"q{number % size.queues}", size.replicas, seconds))
    simulation.advance(300 if size.hurried else 8 * size.jobs)
    if left := sum(job.object.status.succeeded != size.replicas for job in server[Job].values()):
        raise RuntimeError(f"{left} of {size.jobs} Jobs did not complete.")
    return time.process_time() - started, peak_megabytes(os.getpid()) - before


def _job(name: str, queue: str, replicas: int, seconds: float) -> Json:
    container = {
        "name": "main",
        "image": "trainer",
        "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
    }
    template = {
        "metadata": {"annotations": {keys.RUN_FOR: f"{seconds:.3f}s"}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    return {
        "apiVersion": Job.api.api_version,
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"queue": queue, "tasks": [{"name": "worker", "replicas": replicas, "template": template}]},
    }


def _in_a_fresh_process(size: Size) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, (size,))


def compare(names: list[str], repeat: int) -> None:
    print_header("Ten times the", "From", "CPU, s", "Then", "Times", "MB", "Then", "Times")
    for name in names:
        small, fields = SIZES[name]
        large = replace(small, **{field: 10 * getattr(small, field) for field in fields})
        runs = [(*_in_a_fresh_process(small), *_in_a_fresh_process(large)) for _ in range(repeat)]
        seconds, megabytes, more_seconds, more_megabytes = zip(*runs, strict=True)
        cells = []
        for few, many, digits in ((seconds, more_seconds, 2), (megabytes, more_megabytes, 1)):
            cells += [spread(few, digits), spread(many, digits), f"{median(many) / median(few):.1f}"]
        print_row(name, f"{getattr(small, fields[0]):,}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--huge", action="store_true")
    parser.add_argument("--nodes", type=int, default=50_000, help="of the huge cluster")
    parser.add_argument("--pods", type=int, default=150_000, help="that run in the huge cluster")
    options = parser.parse_args()
    if options.huge:
        huge_cluster.report(options.nodes, options.pods)
    else:
        compare(options.only, options.repeat)


if __name__ == "__main__":
    main()
