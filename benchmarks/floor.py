"""What it takes only to create 10,000 pods and bind them, with no Job, PodGroup, watch or decision."""

import argparse
import time

import uvloop

from benchmarks.contenders import BareLoop
from benchmarks.figures import print_header, print_row, spread
from benchmarks.trial import await_binds, check, create, prepared_plane
from benchmarks.usage import cpu_seconds
from benchmarks.workloads import Workload

_WORKLOAD = Workload(nodes=1500, gangs=1, size=10_000)


def measure() -> tuple[float, float, float]:
    loop = BareLoop()
    with prepared_plane(_WORKLOAD, loop) as (plane, audit):
        servers = plane.processes.pids
        started, before = time.time(), sum(map(cpu_seconds, servers))
        uvloop.run(create(plane, _WORKLOAD.waiting(loop.scheduler_name, grouped=False)))
        creating = time.time() - started
        loop.start(plane)
        await_binds(plane, audit, _WORKLOAD.pods)
        used = sum(map(cpu_seconds, servers)) - before
        uvloop.run(check(plane, _WORKLOAD))
    return creating, max(audit.binds) - min(audit.binds), used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3)
    runs = [measure() for _ in range(parser.parse_args().repeat)]
    print_header("Creating, s", "Binding, s", "Server's CPU, s")
    print_row(*(spread(figures, 1) for figures in zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
