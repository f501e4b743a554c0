"""How fast the core decides, with no API server: `python -m benchmarks.core`."""

import argparse
import gc
import itertools
import time
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from benchmarks import all_plugins
from benchmarks.driving import DEFAULT_QUEUE, load, settle
from benchmarks.workloads import WORKLOADS, Workload, node_name, number_of
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.meta import Json
from pumice.api.quantity import Resources, add, parse_resources
from pumice.core import Options, build_core
from pumice.runtime.garbage import collect_seldom
from pumice.scheduler.config import Config, default_config, preset


class OwnShapes(Workload):
    """No two gangs request the same, so none can use what was worked out for another."""

    def pod_spec(self, gang: str) -> Json:
        number = number_of(gang)
        amounts = {"cpu": f"{4000 - 3 * number}m", "memory": f"{16384 - 8 * number}Mi", keys.GPU: "1"}
        resources = {"requests": amounts, "limits": amounts}
        return {"containers": [{"name": "main", "image": "trainer", "resources": resources}]}


class Setup(NamedTuple):
    config: Config
    dressed: bool = False
    """Whether the objects give the optional plugins work to do."""


class Run(NamedTuple):
    intake_seconds: float
    pods_a_second: float


_WORKLOADS = {name: workload for name, workload in WORKLOADS.items() if not workload.needs_controllers}
_WORKLOADS["own-shapes"] = OwnShapes(nodes=5000, gangs=625, size=8)
_OTHER_SETUPS = {
    "gpu-cluster": Setup(preset("gpu-cluster")),
    "plugins on": Setup(all_plugins.LENIENT),
    "all at work": Setup(all_plugins.CONFIG, dressed=True),
}


def measure(workload: Workload, setup: Setup) -> Run:
    """In CPU time."""
    core, scheduler = build_core(Options(setup.config, components=("scheduler",)))
    waiting = workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True)
    objects = itertools.chain([DEFAULT_QUEUE], workload.cluster(), waiting)
    gc.collect()  # The run before must not be billed to this one.
    intake = load(core, all_plugins.dressed(objects) if setup.dressed else objects)
    if setup.dressed:
        scheduler.state.loads.replace(all_plugins.readings([node_name(n) for n in range(workload.nodes)]))
    started = time.process_time()
    binds = settle(core)
    seconds = time.process_time() - started
    check(workload, binds)
    return Run(intake, len(binds) / seconds)


def check(workload: Workload, binds: list[Bind]) -> None:
    """Stop unless the placement is valid, going by the Bindings and not by the scheduler's books."""
    pods = {bind.pod.key for bind in binds}
    if not len(binds) == len(pods) == workload.pods:
        raise SystemExit(f"There were {len(binds)} Bindings for {len(pods)} of {workload.pods} pods.")
    used: dict[str, Resources] = defaultdict(dict)
    for bind in binds:
        add(used[bind.node], pod_requests(bind.pod.spec) | {"pods": 1})
    offers = {node["metadata"]["name"]: node["status"]["allocatable"] for _, node in workload.cluster()}
    for node, amounts in used.items():
        offer = parse_resources(offers[node])
        if any(amount > offer.get(name, 0) for name, amount in amounts.items()):
            raise SystemExit(f"Node {node} is overbooked.")
    workload.check_gangs((bind.pod, bind.node) for bind in binds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=_WORKLOADS, default=list(_WORKLOADS))
    parser.add_argument("--all-plugins", action="store_true", help="also time it with the optional plugins")
    parser.add_argument("--repeat", type=int, default=5)
    arguments = parser.parse_args()
    collect_seldom()
    setups = {"default": Setup(default_config())} | (_OTHER_SETUPS if arguments.all_plugins else {})
    for name in arguments.workloads:
        # In turns, so that a slow minute of the machine does not fall on one configuration.
        rounds = [[measure(_WORKLOADS[name], s) for s in setups.values()] for _ in range(arguments.repeat)]
        for how, runs in zip(setups, zip(*rounds, strict=True), strict=True):
            intakes, rates = zip(*runs, strict=True)
            placed = f"{median(rates):,.0f} pods/s ({min(rates):,.0f}–{max(rates):,.0f})"
            print(f"{name}, {how}: read in {median(intakes):.2f} s, placed {placed}")


if __name__ == "__main__":
    main()
