"""What 1,000 Available Reservations cost the core's bind throughput: `python -m benchmarks.reservations`."""

import gc
import itertools
import statistics
import time

from benchmarks.core import load
from benchmarks.workloads import WORKLOADS, Objects, node_name
from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.reservation import Reservation
from pumice.api.scheduling import Queue
from pumice.core import Options, build_core

_WORKLOAD = WORKLOADS["big-gangs"]
_RESERVATIONS = 1000
_RUNS = 9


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


def measure(count: int) -> float:
    """Pods placed in a second of CPU time. They arrive once the cluster has settled."""
    core, scheduler = build_core(Options(components=("scheduler",)))
    queue = (Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}})
    standing = [queue, *_WORKLOAD.cluster(), *reservations(count)]
    load(core, standing)
    while core.due() == 0:
        core.step(0)
    load(core, itertools.chain(standing, _WORKLOAD.waiting(keys.DEFAULT_SCHEDULER, grouped=True)))
    gc.collect()
    started, bound = time.process_time(), 0
    while core.due() == 0:
        bound += sum(isinstance(chain.steps[0], Bind) for chain in core.step(0))
    elapsed = time.process_time() - started
    assert scheduler
    if (bound, kept := len(scheduler.state.rooms.by_uid)) != (_WORKLOAD.pods, count):
        raise SystemExit(f"{bound} of {_WORKLOAD.pods} pods were placed, beside {kept} Reservations.")
    return bound / elapsed


def main() -> None:
    runs = [(measure(0), measure(_RESERVATIONS)) for _ in range(_RUNS)]
    without, beside = map(statistics.median, zip(*runs, strict=True))
    # Neighbouring runs meet the same load on the machine, so pairs are compared.
    losses = sorted(1 - second / first for first, second in runs)
    print(f"{without:,.0f} pods/s without, {beside:,.0f} with")
    print(f"lost: {statistics.median(losses):.1%} (from {losses[0]:.1%} to {losses[-1]:.1%})")


if __name__ == "__main__":
    main()
