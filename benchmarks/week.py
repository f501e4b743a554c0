"""Times `pumice simulate` on a week of Jobs.

    python -m benchmarks.week [--jobs 20000] [--nodes 1000] [--keep week.json]

Submissions follow the day, and ask for more GPUs than there are in the afternoons. Run times are scaled so
that the load is the same at any size.
"""

import argparse
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.times import format_time
from pumice.local.nodes import simulated_node
from pumice.simulator.simulation import EPOCH

_DAY = 86_400
_WEEK = 7 * _DAY
_QUEUES = {"research": 4, "product": 3, "vision": 2, "speech": 1}
_SHAPES = {(1, 1): 40, (1, 2): 15, (1, 4): 15, (1, 8): 22, (2, 8): 4, (4, 8): 2.5, (8, 8): 1, (16, 8): 0.5}
"""Pods and GPUs for each, with how many jobs in a hundred are like that."""
_LOAD = 0.85
_DAILY_SWING = 0.8


def week(jobs: int, nodes: int, seed: int = 0) -> list[Json]:
    draw = random.Random(seed)
    arrivals: list[float] = []
    while len(arrivals) < jobs:
        second = draw.uniform(0, _WEEK)
        if draw.uniform(0, 1 + _DAILY_SWING) < 1 - _DAILY_SWING * math.cos(math.tau * second / _DAY):
            arrivals.append(second)
    shapes = draw.choices(list(_SHAPES), list(_SHAPES.values()), k=jobs)
    queues = draw.choices(list(_QUEUES), list(_QUEUES.values()), k=jobs)
    lengths = [min(draw.lognormvariate(0, 1), 10) for _ in range(jobs)]
    work = sum(pods * gpus * length for (pods, gpus), length in zip(shapes, lengths, strict=True))
    scale = _LOAD * 8 * nodes * _WEEK / work
    rows = enumerate(zip(sorted(arrivals), queues, shapes, lengths, strict=True))
    return [
        *(simulated_node(f"node-{index:04}") for index in range(nodes)),
        *(_queue(name, weight) for name, weight in _QUEUES.items()),
        *(_job(index, at, queue, *shape, length * scale) for index, (at, queue, shape, length) in rows),
    ]


def _queue(name: str, weight: int) -> Json:
    kind = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
    return {**kind, "metadata": {"name": name}, "spec": {"weight": weight}}


def _job(index: int, at: float, queue: str, pods: int, gpus: int, seconds: float) -> Json:
    limits = {"cpu": str(6 * gpus), "memory": f"{48 * gpus}Gi", keys.GPU: str(gpus)}
    container = {"name": "main", "image": "trainer", "resources": {"limits": limits}}
    template = {
        "metadata": {"annotations": {keys.RUN_FOR: f"{math.ceil(seconds)}s"}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {
            "name": f"job-{index}",
            "namespace": queue,
            "creationTimestamp": format_time(EPOCH + at),
        },
        "spec": {"queue": queue, "tasks": [{"name": "worker", "replicas": pods, "template": template}]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--nodes", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="write the input here, and leave it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.keep or Path(folder, "week.json")
        items = week(arguments.jobs, arguments.nodes, arguments.seed)
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "pumice", "simulate", str(path)], check=True)
        seconds = time.perf_counter() - began
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"\n{seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss // 1024} MiB at most")


if __name__ == "__main__":
    main()
