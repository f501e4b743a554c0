"""How long a big gang takes to find its domain, on the core alone: `python -m benchmarks.topology`."""

from collections import defaultdict
from statistics import median

from benchmarks.arrival import GANG, gpu_pod_spec, time_arrival
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload, node_name, number_of
from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.topology import HYPERNODE, NODE, HyperNode
from pumice.scheduler.config import preset
from pumice.scheduler.state.tasks import Status

NODES, PODS, PARTITION = 5000, 512, 16
TIERS = {"rack": 20, "block": 200, "hall": 1000}
"""How many nodes each domain has."""


def cluster(busy: int) -> Objects:
    """In each rack, `busy` nodes are full."""
    taken = [number for number in range(NODES) if number % TIERS["rack"] < busy]
    workload = Workload(NODES, gangs=len(taken), size=1)
    yield from workload.cluster()
    below, kind = [node_name(number) for number in range(NODES)], NODE
    for tier, (noun, size) in enumerate(TIERS.items(), start=1):
        names = [f"{noun}-{index}" for index in range(NODES // size)]
        each = len(below) // len(names)
        for index, name in enumerate(names):
            members = [
                {"type": kind, "selector": {"exactMatch": {"name": member}}}
                for member in below[index * each : (index + 1) * each]
            ]
            spec = {"tier": tier, "tierName": noun, "members": members}
            yield HyperNode.api, {"metadata": {"name": name}, "spec": spec}
        below, kind = names, HYPERNODE
    for api, body in workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True):
        if api is Pod.api:
            body["spec"] = gpu_pod_spec(GPUS_PER_NODE) | {"nodeName": node_name(taken.pop())}
        yield api, body | {"status": {"phase": "Running"}}


def place(busy: int, partitioned: bool, outcome: Status) -> float:
    group: Json = {"minMember": PODS, "networkTopology": {"mode": "hard", "highestTierName": "hall"}}
    if partitioned:
        policy = {"name": "part", "matchLabelKeys": ["part"], "subGroupSize": PARTITION}
        group["subGroupPolicy"] = [policy | {"networkTopology": {"mode": "hard", "highestTierName": "rack"}}]
    labels = [{"part": str(index // PARTITION)} for index in range(PODS)]
    took, state = time_arrival(preset("gpu-cluster"), cluster(busy), group, GPUS_PER_NODE, labels)
    tasks, homes = state.gangs[GANG].having(outcome), defaultdict(set)
    for task in tasks:
        number = number_of(state.nodes.names[task.node])
        homes["gang"].add(number // TIERS["hall"])
        if partitioned:
            homes[task.pod.labels["part"]].add(number // TIERS["rack"])
    if len(tasks) != PODS or any(len(found) > 1 for found in homes.values()):
        raise SystemExit(f"Wrong placement: {len(tasks)} pods, in {dict(homes)}.")
    return took


if __name__ == "__main__":
    cases = {
        "in one hall": (4, False, Status.BINDING),
        f"in one hall, and each {PARTITION} in one rack": (4, True, Status.BINDING),
        "in one hall of a full cluster, by preemption": (TIERS["rack"], False, Status.PIPELINED),
    }
    for name, case in cases.items():
        print(f"{PODS} pods {name}: {median(place(*case) for _ in range(3)):.2f} s")
