"""What the metrics cost a scrape and a bind, with no API server: `python -m benchmarks.scrape`."""

import time
from types import SimpleNamespace
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest

from benchmarks.driving import load
from benchmarks.workloads import Objects
from pumice.api import keys
from pumice.api.effects import Bind, Result
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.core import Options, build_core
from pumice.live.metrics.meter import Meter
from pumice.local.nodes import simulated_node

NODES, GANGS, QUEUES = 5_000, 10_000, 50


def objects() -> Objects:
    """One gang fits on each node, and the others wait."""
    yield from ((Queue.api, {"metadata": {"name": f"queue-{n}"}}) for n in range(QUEUES))
    yield from ((Node.api, simulated_node(f"node-{n}", gpu=8)) for n in range(NODES))
    container = {"name": "main", "resources": {"requests": {"cpu": "4", keys.GPU: "5"}}}
    for n in range(GANGS):
        named = {"name": f"gang-{n}", "namespace": "default"}
        yield PodGroup.api, {"metadata": named, "spec": {"minMember": 1, "queue": f"queue-{n % QUEUES}"}}
        spec = {"schedulerName": keys.DEFAULT_SCHEDULER, "containers": [container]}
        yield Pod.api, {"metadata": named | {"annotations": {keys.GROUP_NAME: named["name"]}}, "spec": spec}


def main() -> None:
    core, scheduler = build_core(Options())
    meter = Meter(core, scheduler, CollectorRegistry())
    load(core, objects())
    binds: list[Result] = []
    while core.due() == 0:
        binds += [Result(chain) for chain in core.step(0) if isinstance(chain.steps[0], Bind)]
    started = time.process_time()
    for result in binds:
        core.on_result(result, 1)
    print(f"{len(binds):,} binds: {1e6 * (time.process_time() - started) / len(binds):.0f} µs each")
    for result in binds:
        core.receive(result, 1)
    core.step(1)

    for _ in range(3):
        started = time.process_time()
        figures = meter.read(2, 2)
        read = time.process_time()
        collector: Any = SimpleNamespace(collect=figures.copy)
        lines = generate_latest(collector).count(b"\n")
        print(
            f"{lines:,} lines: read in {read - started:.3f} s, written in {time.process_time() - read:.3f} s"
        )


if __name__ == "__main__":
    main()
