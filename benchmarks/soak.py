"""Pumice's memory under a steady churn of Jobs: `python -m benchmarks.soak --help`."""

import argparse
import asyncio
import itertools
import random
import time
from contextlib import suppress

from benchmarks.figures import print_header, print_row
from benchmarks.rig import Rig, job, running_rig
from benchmarks.usage import own_megabytes
from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PriorityClass, Queue
from pumice.crds.queue_rules import ALLOW_DELETION
from pumice.kube.client import Client, connect
from pumice.kube.errors import ApiError
from pumice.local.nodes import simulated_node

_NODES = 20
_LIFETIME = 60
"""A Job is deleted this many Jobs later, whatever became of it. Queues and nodes turn over as fast."""


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a row every two minutes.")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--scheduler-conf", default="gpu-cluster")
    options = parser.parse_args()
    with running_rig(_NODES, options.scheduler_conf) as rig:
        asyncio.run(_churn(rig, 60 * options.minutes))


async def _churn(rig: Rig, seconds: float) -> None:
    print_header("Minute", "Jobs", "Binds", "Series", "Memory, MB")
    chance, started = random.Random(1), time.monotonic()
    async with connect(rig.plane.kubeconfig) as client:
        await client.create(PriorityClass.api, {"metadata": {"name": "urgent"}, "value": 1000})
        for number in itertools.count():
            await asyncio.sleep(started + number - time.monotonic())
            rig.plane.processes.check()
            if number % _LIFETIME == 0:
                await _turn_over(client, number // _LIFETIME)
            await client.create(Job.api, _job(number, chance))
            with suppress(ApiError):  # Its time to live may have ended.
                await client.delete(Job.api, f"job-{number - _LIFETIME}", "default")
            if number and number % 30 == 0:
                series = await asyncio.to_thread(rig.scrape)
                if number % 120 == 0:
                    _report(number, series, own_megabytes(rig.pid))
            if number >= seconds:
                return


async def _turn_over(client: Client, turn: int) -> None:
    metadata = {"name": f"queue-{turn}", "annotations": {ALLOW_DELETION: "true"}}
    await client.create(Queue.api, {"metadata": metadata, "spec": {"weight": 1}})
    await client.create(Node.api, simulated_node(f"gpu-{_NODES + turn}"))
    await client.delete(Node.api, f"gpu-{turn}")
    if turn >= 3:
        await client.delete(Queue.api, f"queue-{turn - 3}")


def _job(number: int, chance: random.Random) -> Json:
    """Names, labels, images and requests never repeat, so that any cache keyed by them would grow."""
    fate = chance.choices(("completes", "fails", "urgent", "never fits"), (6, 2, 1, 1))[0]
    annotations = {
        keys.RUN_FOR: f"{chance.randint(5, 25)}s",
        keys.EXIT_CODE: "1" if fate == "fails" else "0",
    }
    return job(
        f"job-{number}",
        pods=chance.choice((1, 2, 4)),
        gpu=9 if fate == "never fits" else chance.choice((1, 2, 4, 8)),
        cpu=f"{1000 + number}m",
        annotations=annotations,
        queue=f"queue-{number // _LIFETIME}",
        maxRetry=1,
        ttlSecondsAfterFinished=10,
        policies=[{"event": "PodFailed", "action": "RestartJob", "timeout": "2s"}],
        **({"priorityClassName": "urgent"} if fate == "urgent" else {}),
        **({"plugins": {"svc": [], "env": []}} if number % 10 == 0 else {}),
    )


def _report(jobs: int, series: list[str], megabytes: float) -> None:
    binds = next(line for line in series if line.startswith('pumice_binds_total{result="bound"}')).split()[1]
    print_row(str(jobs // 60), f"{jobs:,}", f"{float(binds):,.0f}", str(len(series)), f"{megabytes:.1f}")


if __name__ == "__main__":
    main()
