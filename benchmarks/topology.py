"""How long a big gang takes to find its domain, on the core alone: `python -m benchmarks.topology`."""

import time
from collections import defaultdict
from statistics import median

import msgspec

from benchmarks.core import load
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload, node_name
from pumice.api import keys
from pumice.api.inputs import Seen
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.api.volcano.topology import HYPERNODE, NODE, HyperNode
from pumice.core import Options, build_core
from pumice.scheduler.config import PRESETS, load_config
from pumice.scheduler.state.tasks import Status

NODES, PODS, PARTITION = 5000, 512, 16
TIERS = {"rack": 20, "block": 200, "hall": 1000}
"""How many nodes each domain has."""


def cluster(busy: int) -> Objects:
    """In each rack, `busy` nodes are full."""
    yield Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}}
    yield PriorityClass.api, {"metadata": {"name": "high"}, "value": 100}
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
            body["spec"] = _pod_spec() | {"nodeName": node_name(taken.pop())}
        yield api, body | {"status": {"phase": "Running"}}


def _pod_spec() -> Json:
    spec = Workload(0, 0, 0).pod_spec("") | {"schedulerName": keys.DEFAULT_SCHEDULER}
    spec["containers"][0]["resources"] = {"requests": {"cpu": "4", keys.GPU: str(GPUS_PER_NODE)}}
    return spec


def place(busy: int, partitioned: bool, outcome: Status) -> float:
    core, scheduler = build_core(Options(load_config(PRESETS["gpu-cluster"]), components=("scheduler",)))
    assert scheduler
    load(core, cluster(busy))
    while core.due() == 0:
        core.step(0)
    group: Json = {"minMember": PODS, "priorityClassName": "high"}
    group["networkTopology"] = {"mode": "hard", "highestTierName": "hall"}
    if partitioned:
        policy = {"name": "part", "matchLabelKeys": ["part"], "subGroupSize": PARTITION}
        group["subGroupPolicy"] = [policy | {"networkTopology": {"mode": "hard", "highestTierName": "rack"}}]
    arrivals = [(PodGroup, "big", group, 0)]
    arrivals += [(Pod, f"big-{index}", _pod_spec(), index // PARTITION) for index in range(PODS)]
    for kind, name, spec, part in arrivals:
        metadata: Json = {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1"}
        metadata |= {"annotations": {keys.GROUP_NAME: "big"}, "labels": {"part": str(part)}}
        core.receive(Seen(kind, msgspec.convert({"metadata": metadata, "spec": spec}, kind)), 0)
    started = time.process_time()
    core.step(0)
    took = time.process_time() - started
    tasks, homes = scheduler.state.gangs["default/big"].having(outcome), defaultdict(set)
    numbers = {node_name(number): number for number in range(NODES)}
    for task in tasks:
        number = numbers[scheduler.state.nodes.names[task.node]]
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
