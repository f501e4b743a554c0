"""What 1,000 Available Reservations cost the core's bind throughput: `python -m benchmarks.reservations`."""

import gc
import itertools
import statistics
import time

from benchmarks.driving import DEFAULT_QUEUE, load, settle
from benchmarks.workloads import WORKLOADS, Objects, node_name
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.koordinator.reservation import Reservation
from pumice.core import Options, build_core
from pumice.runtime.core import Core

_WORKLOAD = WORKLOADS["big-gangs"]
_RESERVATIONS = 1000
_RUNS = 7


def reservations(count: int) -> Objects:
    """One GPU on each node, for owners that do not come."""
    spec = _WORKLOAD.pod_spec("") | {"schedulerName": keys.DEFAULT_SCHEDULER}
    for number in range(count):
        name = f"kept-{number}"
        owners = [{"labelSelector": {"matchLabels": {"gang": name}}}]
        body = {
            "metadata": {"name": name},
            "spec": {"template": {"spec": spec}, "owners": owners, "ttl": "0s"},
            "status": {"phase": "Available", "nodeName": node_name(number % _WORKLOAD.nodes)},
        }
        yield Reservation.api, body


def prepared(count: int) -> Core:
    """The pods arrive once the cluster has settled."""
    core, scheduler = build_core(Options(components=("scheduler",)))
    standing = [DEFAULT_QUEUE, *_WORKLOAD.cluster(), *reservations(count)]
    load(core, standing)
    settle(core)
    core.step(0)  # Books the Reservations that were just admitted, which is done once.
    load(core, itertools.chain(standing, _WORKLOAD.waiting(keys.DEFAULT_SCHEDULER, grouped=True)))
    if not scheduler or len(scheduler.state.rooms.by_uid) != count:
        raise SystemExit("The Reservations were not taken in.")
    return core


def measure() -> tuple[float, float]:
    """Pods placed in a second of CPU time, without and with. The cores take turns, to meet the same load."""
    cores, seconds, bound = (prepared(0), prepared(_RESERVATIONS)), [0.0, 0.0], [0, 0]
    gc.collect()
    gc.disable()  # A collection would walk both cores and be billed to one.
    while due := [index for index, core in enumerate(cores) if core.due() == 0]:
        for index in due:
            started = time.process_time()
            bound[index] += sum(isinstance(chain.steps[0], Bind) for chain in cores[index].step(0))
            seconds[index] += time.process_time() - started
    gc.enable()
    if bound != [_WORKLOAD.pods] * 2:
        raise SystemExit(f"Only {min(bound)} of {_WORKLOAD.pods} pods were placed.")
    return bound[0] / seconds[0], bound[1] / seconds[1]


def main() -> None:
    runs = [measure() for _ in range(_RUNS)]
    without, beside = map(statistics.median, zip(*runs, strict=True))
    losses = sorted(1 - second / first for first, second in runs)
    print(f"{without:,.0f} pods/s without, {beside:,.0f} with")
    print(f"lost: {statistics.median(losses):.1%} (from {losses[0]:.1%} to {losses[-1]:.1%})")


if __name__ == "__main__":
    main()
