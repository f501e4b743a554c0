"""How long a big preemption takes to plan, on the core alone: `python -m benchmarks.preemption`."""

import time
from statistics import median

import msgspec

from benchmarks.core import load
from benchmarks.workloads import GPUS_PER_NODE, Objects, Workload, node_name
from pumice.api import keys
from pumice.api.inputs import Seen
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.core import Options, build_core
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
    yield Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}}
    yield PriorityClass.api, {"metadata": {"name": "high"}, "value": 100}
    yield from workload.cluster()
    placed = 0
    for api, body in workload.waiting(keys.DEFAULT_SCHEDULER, grouped=True):
        if api is Pod.api:
            body["spec"]["nodeName"] = node_name(placed * 7 % NODES if scattered else placed // GPUS_PER_NODE)
            placed += 1
        yield api, body | {"status": {"phase": "Running"}}


def plan(scattered: bool, gpus: int) -> tuple[float, int]:
    core, scheduler = build_core(Options(parse_config(CONFIG), components=("scheduler",)))
    assert scheduler
    load(core, full_cluster(scattered))
    while core.due() == 0:
        core.step(0)
    spec = Workload(0, 0, 0).pod_spec("urgent") | {"schedulerName": keys.DEFAULT_SCHEDULER}
    spec["containers"][0]["resources"] = {"requests": {"cpu": "4", keys.GPU: str(gpus)}}
    arrivals = [(PodGroup, "urgent", {"minMember": CLAIMANTS, "priorityClassName": "high"})]
    arrivals += [(Pod, f"urgent-{index}", spec) for index in range(CLAIMANTS)]
    for kind, name, spec in arrivals:
        metadata = {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1"}
        metadata["annotations"] = {keys.GROUP_NAME: "urgent"}
        core.receive(Seen(kind, msgspec.convert({"metadata": metadata, "spec": spec}, kind)), 0)
    started = time.process_time()
    core.step(0)
    took = time.process_time() - started
    gang = scheduler.state.gangs["default/urgent"]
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
