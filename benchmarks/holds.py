"""A big gang's wait among small jobs, and its cost: `python -m benchmarks.holds [SEED]`."""

import random
import sys
from statistics import fmean

from benchmarks.figures import print_header, print_row
from pumice.api import keys
from pumice.scheduler.config import DEFAULT
from tests.support.cluster import Cluster

NODES, GPUS_PER_NODE, BACKLOG = 16, 8, 10
WARM_UP, WINDOW = 30, 240
"""In minutes."""
WITH_SLA = DEFAULT.replace("      - name: conformance\n", "      - name: conformance\n      - name: sla\n")


def run(seed: int, holds: bool, estimates: bool) -> tuple[int | None, list[float]]:
    """The gang's wait in minutes, and the percentage of GPUs that is allocated in each minute."""
    draw, cluster = random.Random(seed), Cluster(WITH_SLA if holds else DEFAULT)
    cluster.add_nodes(NODES, gpu=GPUS_PER_NODE)
    state = cluster.scheduler.state
    submitted, wait, allocation, gang = 0, None, [], None
    for minute in range(-WARM_UP, WINDOW):
        if minute == 0:
            gang = cluster.submit("gang", NODES // 4, gpu=GPUS_PER_NODE, runs_for="2h")
            cluster.patch(gang, {"metadata": {"annotations": {keys.SLA_WAITING_TIME[0]: "1s"}}})
        while (
            waiting := sum(not g.ran for g in state.gangs.values() if g.name.startswith("small"))
        ) < BACKLOG:
            for _ in range(BACKLOG - waiting):
                seconds, margin = draw.randint(300, 3600), draw.uniform(1, 1.25)
                spec = {"runningEstimate": f"{round(seconds * margin)}s"} if estimates else {}
                spec["ttlSecondsAfterFinished"] = 0
                gpus = draw.choice((1, 1, 2, 4))
                cluster.submit(f"small-{submitted}", gpu=gpus, runs_for=f"{seconds}s", job_spec=spec)
                submitted += 1
            cluster.advance()
        cluster.advance("1m")
        if gang:
            allocation.append(100 * state.nodes.total_used.get(keys.GPU, 0) / state.nodes.total[keys.GPU])
            if wait is None and gang.bound:
                wait = minute + 1
    return wait, allocation


def main() -> None:
    seed = int(sys.argv[1]) if sys.argv[1:] else 1
    print_header(f"Seed {seed}", "The gang waits", f"GPUs allocated over {WINDOW // 60} h", "While it waits")
    modes = {"No holds": (False, False), "Holds": (True, False), "Holds and backfill": (True, True)}
    for name, mode in modes.items():
        wait, allocation = run(seed, *mode)
        waited = f"{wait} min" if wait else f"over {WINDOW} min"
        print_row(name, waited, f"{fmean(allocation):.1f}%", f"{fmean(allocation[:wait]):.1f}%")


if __name__ == "__main__":
    main()
