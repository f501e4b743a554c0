"""How fast the core decides, with no API server: `python -m benchmarks.core`."""

import argparse
import itertools
import time
from collections.abc import Iterable

import msgspec

from benchmarks.workloads import WORKLOADS, Workload
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.inputs import Listed
from pumice.api.meta import Api, Json
from pumice.api.scheduling import Queue
from pumice.core import Options, build_core
from pumice.runtime.core import Core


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


def measure(workload: Workload) -> tuple[float, float]:
    """Seconds to take the cluster in, and pods placed a second."""
    core, _ = build_core(Options(components=("scheduler",)))
    queue = (Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}})
    waiting = workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True)
    intake = load(core, itertools.chain([queue], workload.cluster(), waiting))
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
    for name in parser.parse_args().workloads:
        intake, rate = measure(WORKLOADS[name])
        print(f"{name}: read in {intake:.2f} s, placed {rate:,.0f} pods/s")


if __name__ == "__main__":
    main()
