"""How fast the core decides, with no API server: `python -m benchmarks.core`."""

import argparse
import itertools
import time
from collections.abc import Iterable

import msgspec

from benchmarks import all_plugins
from benchmarks.workloads import WORKLOADS, Workload, node_name
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.inputs import Listed
from pumice.api.meta import Api, Json
from pumice.api.volcano.scheduling import Queue
from pumice.core import Options, build_core
from pumice.runtime.core import Core
from pumice.scheduler.config import Config, default_config

_WITH_PLUGINS = {"plugins on": (all_plugins.LENIENT, False), "all at work": (all_plugins.CONFIG, True)}


def load(core: Core, objects: Iterable[tuple[Api, Json]]) -> float:
    """List the objects to the core, and return how long it took to take them in."""
    by_api: dict[Api, list[Json]] = {}
    for serial, (api, body) in enumerate(objects, 1):
        metadata = body["metadata"] | {"uid": f"uid-{serial}", "resourceVersion": str(serial)}
        by_api.setdefault(api, []).append(body | {"metadata": metadata})
    lists = [Listed(kind, msgspec.convert(by_api.get(kind.api, []), list[kind]), 1) for kind in core.kinds]
    started = time.process_time()
    for listed in lists:
        core.receive(listed, 0)
    return time.process_time() - started


def measure(workload: Workload, config: Config, dressed: bool = False) -> tuple[float, float]:
    """Seconds to take the cluster in, and pods placed a second."""
    core, scheduler = build_core(Options(config, components=("scheduler",)))
    queue = (Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}})
    waiting = workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True)
    objects = itertools.chain([queue], workload.cluster(), waiting)
    intake = load(core, all_plugins.dressed(objects) if dressed else objects)
    if dressed:
        scheduler.state.loads.replace(all_plugins.readings([node_name(n) for n in range(workload.nodes)]))
    started, bound = time.process_time(), 0
    while core.due() == 0:
        bound += sum(isinstance(chain.steps[0], Bind) for chain in core.step(0))
    if bound != workload.pods:
        raise SystemExit(f"Only {bound} of {workload.pods} pods were placed.")
    return intake, bound / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for name, workload in WORKLOADS.items() if not workload.needs_controllers]
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--all-plugins", action="store_true", help="also time it with the optional plugins")
    arguments = parser.parse_args()
    for name in arguments.workloads:
        intake, rate = measure(WORKLOADS[name], default_config())
        print(f"{name}: read in {intake:.2f} s, placed {rate:,.0f} pods/s")
        for how, setup in _WITH_PLUGINS.items() if arguments.all_plugins else ():
            intake, slower = measure(WORKLOADS[name], *setup)
            print(f"  {how}: read in {intake:.2f} s, placed {slower:,.0f} pods/s, {slower / rate:.0%}")


if __name__ == "__main__":
    main()
