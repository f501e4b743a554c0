"""How long a big preemption takes to plan, on the core alone: `python -m benchmarks.preemption`."""

from statistics import median

from benchmarks.arrival import GANG, time_arrival
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload, node_name
from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.scheduler.config import parse_config
from pumice.scheduler.state.tasks import Status

NODES, CLAIMANTS = 5000, 64
CONFIG = """
actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
  - plugins: [{name: pdb}, {name: cdp}]
  - plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: proportion}, {name: binpack}]
"""


def full_cluster(scattered: bool) -> Objects:
    """40,000 running one-GPU pods in gangs of 8, each on one node or else on eight."""
    workload = Workload(NODES, gangs=NODES, size=GPUS_PER_NODE)
    yield from workload.cluster()
    placed = 0
    for api, body in workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True):
        if api is Pod.api:
            body["spec"]["nodeName"] = node_name(placed * 7 % NODES if scattered else placed // GPUS_PER_NODE)
            placed += 1
        yield api, body | {"status": {"phase": "Running"}}


def plan(scattered: bool, gpus: int) -> tuple[float, int]:
    group, labels = {"minMember": CLAIMANTS}, [{}] * CLAIMANTS
    took, state = time_arrival(parse_config(CONFIG), full_cluster(scattered), group, gpus, labels)
    gang = state.gangs[GANG]
    if (gang.count(Status.PIPELINED), len(gang.victims)) != (CLAIMANTS, CLAIMANTS * gpus):
        raise SystemExit(f"Wrong plan: {len(gang.victims)} victims, {gang.count(Status.PIPELINED)} places.")
    return took, len(gang.victims)


if __name__ == "__main__":
    for scattered, gpus in ((False, 1), (False, 8), (True, 8)):
        times, victims = zip(*(plan(scattered, gpus) for _ in range(3)), strict=True)
        layout = "scattered" if scattered else "packed"
        print(
            f"{CLAIMANTS} pods of {gpus} GPUs, {layout} gangs: {victims[0]} victims in {median(times):.2f} s"
        )
