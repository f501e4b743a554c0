"""How soon one gang of 8 is bound on an idle cluster of 5,000 nodes: `python -m benchmarks.latency`."""

import argparse
import asyncio
import itertools
import time
from statistics import median

import uvloop

from benchmarks import lineup
from benchmarks.audit import AuditLog
from benchmarks.contenders import Contender
from benchmarks.figures import print_header, print_row, spread
from benchmarks.trial import await_binds, check, prepared_plane
from benchmarks.workloads import Workload
from pumice.kube.client import connect
from pumice.local.control_plane import ControlPlane

_WORKLOAD = Workload(nodes=5000, gangs=11, size=8)
_START_UP = 5.0
_IDLE = 1.13
"""Out of step with a scheduler that works once a second."""


def measure(contender: Contender) -> float:
    """The median wait, in milliseconds. The first gang only shows that the scheduler is up."""
    with prepared_plane(_WORKLOAD, contender) as (plane, audit):
        contender.start_helpers(plane)
        contender.start(plane)
        time.sleep(_START_UP)
        waits = uvloop.run(_submit_in_turn(plane, audit, contender))
        uvloop.run(check(plane, _WORKLOAD))
    return 1000 * median(waits[1:])


async def _submit_in_turn(plane: ControlPlane, audit: AuditLog, contender: Contender) -> list[float]:
    objects, waits = _WORKLOAD.waiting(contender.scheduler_name, contender.serves_volcano), []
    async with connect(plane.kubeconfig) as client:
        for gangs in range(1, _WORKLOAD.gangs + 1):
            await asyncio.sleep(_IDLE)
            started = time.time()
            # As an operator does: the PodGroup, if the scheduler reads one, and then all the pods at once.
            for count in (contender.serves_volcano, _WORKLOAD.size):
                await asyncio.gather(*itertools.starmap(client.create, itertools.islice(objects, count)))
            await_binds(plane, audit, gangs * _WORKLOAD.size)
            waits.append(max(audit.binds) - started)
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    lineup.add_options(parser, ["pumice", "kube-scheduler"])
    options = parser.parse_args()
    contenders = lineup.chosen(options)
    rounds = [{name: measure(each) for name, each in contenders.items()} for _ in range(options.repeat)]
    print_header("Scheduler", "First create to last bind, ms")
    for name in contenders:
        print_row(name, spread(waits[name] for waits in rounds))


if __name__ == "__main__":
    main()
