"""Big gangs on a churned cluster, with and without Defragment: `python -m benchmarks.defragment`."""

import argparse
import random
import time
from statistics import fmean

from benchmarks.figures import print_header, print_row
from pumice.api import keys
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.migration.settings import MigrationSettings
from pumice.defragment.search import search
from pumice.defragment.settings import Arguments, Settings
from tests.support.cluster import Cluster

GPUS_PER_NODE, SIZES = 8, (1, 2, 2, 4, 4)
FILL = 0.85
GANGS, EVERY, WINDOW = (2, 4, 8, 2, 4, 8), 5, 60
"""Each gang's pods, and then in minutes: between gangs, and the whole run."""
MEAN_LIFE = 8 * 3600
MIGRATION = MigrationSettings(skip_check_expected_replicas=True)
SETTINGS = Settings(Arguments(min_wait="1m"), MIGRATION)
AT_ONCE = Settings(Arguments(min_wait="0s"), MIGRATION)


def run(nodes: int, seed: int, defragment: bool) -> dict[str, str]:
    draw = random.Random(seed)
    cluster = Cluster(migration=MIGRATION, defragment=SETTINGS if defragment else None)
    cluster.invariants.enabled.clear()
    cluster.add_nodes(nodes, gpu=GPUS_PER_NODE)
    state = cluster.scheduler.state
    small: list = []
    submitted = 0

    def submit(gpus: int) -> None:
        nonlocal submitted
        small.append((cluster.submit(f"small-{submitted}", gpu=gpus), gpus))
        submitted += 1

    def end_one() -> int:
        job, gpus = small.pop(draw.randrange(len(small)))
        cluster.delete(job)
        return gpus

    # The scheduler fills the cluster, and then jobs end at random.
    used = 0
    while used + max(SIZES) <= nodes * GPUS_PER_NODE:
        submit(gpus := draw.choice(SIZES))
        used += gpus
    cluster.advance("1m")
    while used > FILL * nodes * GPUS_PER_NODE:
        used -= end_one()
    cluster.advance("1m")

    gangs, waits, moved, plans, allocation = [], {}, set(), [], []
    for tick in range(WINDOW * 4):
        if tick % (EVERY * 4) == 0 and len(gangs) < len(GANGS):
            pods = GANGS[len(gangs)]
            gangs.append((cluster.submit(f"gang-{len(gangs)}", pods, gpu=GPUS_PER_NODE), cluster.now))
            cluster.advance("1s")
            if defragment:
                began = time.process_time()
                search(cluster.scheduler.placement, AT_ONCE, cluster.now)
                plans.append(time.process_time() - began)
        # Each job that ends is followed by a new one.
        for _ in range(sum(draw.random() < 15 / MEAN_LIFE for _ in small)):
            end_one()
            submit(draw.choice(SIZES))
        cluster.advance("15s")
        allocation.append(
            100
            * sum(gang.allocated.get(keys.GPU, 0) for gang in state.gangs.values() if not gang.reserves)
            / state.nodes.total[keys.GPU]
        )
        for gang, since in gangs:
            if (first := state.store[Pod].get(f"default/{gang.name}-worker-0")) and first.spec.node_name:
                waits.setdefault(gang.name, (cluster.now - since) / 60)
        moved |= {job.uid for job in state.store[PodMigrationJob].values() if job.condition("Eviction")}
    each = [
        f"{waits[g.name]:.1f}" if g.name in waits else f">{(cluster.now - at) / 60:.0f}" for g, at in gangs
    ]
    return {
        "Gangs started": f"{len(waits)} of {len(gangs)}",
        "Each gang's wait, min": ", ".join(each),
        "Pods moved": str(len(moved)),
        "GPUs allocated": f"{fmean(allocation):.1f}%",
        "Slowest plan, CPU": f"{1000 * max(plans):.0f} ms" if plans else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for defragment in (False, True):
        row = run(arguments.nodes, arguments.seed, defragment)
        if not defragment:
            print_header(f"Seed {arguments.seed}", *row)
        print_row(f"{'With' if defragment else 'Without'} Defragment", *row.values())


if __name__ == "__main__":
    main()
