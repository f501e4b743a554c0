"""A configuration with Volcano's optional placement plugins, and what gives each of them work to do."""

import json

from benchmarks.workloads import Objects, number_of
from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.numa import Numatopology
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.scheduler.config import DEFAULT, parse_config
from pumice.scheduler.load.loads import Load
from pumice.simulator.documents import merged

_CONFIG = (
    DEFAULT.replace("backfill", "backfill, shuffle")
    + """\
      - name: nodegroup
      - name: task-topology
      - name: numa-aware
      - name: usage
      - name: resource-strategy-fit
        arguments:
          resources: {nvidia.com/gpu: {type: MostAllocated, weight: 2}, cpu: {type: LeastAllocated}}
          sra: {enable: true, resources: nvidia.com/gpu, weight: 1}
          proportional: {enable: true, resources: nvidia.com/gpu}
      - name: tdm
        arguments: {tdm.revocable-zone.night: 22:00-6:00, tdm.revocable-zone.day: 9:00-17:00}
      - name: rescheduling
        arguments:
          strategies:
            - name: lowNodeUtilization
              params: {thresholds: {cpu: 20, memory: 20}, targetThresholds: {cpu: 80, memory: 80}}
"""
)
CONFIG = parse_config(_CONFIG)
LENIENT = parse_config(_CONFIG.replace("name: nodegroup", "{name: nodegroup, arguments: {strict: false}}"))
"""For plain objects, whose queue has no affinity."""

_POLICY = "single-numa-node"
_GROUPS = ("a", "b", "c")
_NUMA = {
    "policies": {"CPUManagerPolicy": "static", "TopologyManagerPolicy": _POLICY},
    "numares": {"cpu": {"allocatable": "0-63"}},
    "cpuDetail": {str(cpu): {"numa": cpu // 32, "socket": cpu // 32, "core": cpu // 2} for cpu in range(64)},
}
_AFFINITY = {
    "requiredDuringSchedulingIgnoredDuringExecution": _GROUPS,
    "preferredDuringSchedulingIgnoredDuringExecution": _GROUPS[:1],
}


def dressed(objects: Objects) -> Objects:
    """`nodegroup`, `tdm` and `usage` each refuse about one node in twenty."""
    for api, body in objects:
        name, change = body["metadata"]["name"], {}
        if api == Node.api:
            yield Numatopology.api, {"metadata": {"name": name}, "spec": _NUMA}
            change = _node(number_of(name))
        elif api == Queue.api:
            limits = json.dumps({group: {keys.GPU: "2000"} for group in _GROUPS})
            change = _annotated({keys.NODE_GROUP_LIMITS: limits})
            change["spec"] = {"affinity": {"nodeGroupAffinity": _AFFINITY}}
        elif api == PodGroup.api:
            change = _annotated({keys.TASK_AFFINITY: "ps,worker", keys.TASK_ANTI_AFFINITY: "ps"})
        elif api == Pod.api:
            role = "worker" if number_of(name) % 4 else "ps"
            change = _annotated({keys.TASK_SPEC: role, keys.NUMA_POLICY: _POLICY, keys.REVOCABLE_ZONE: "*"})
        yield api, merged(body, change)


def readings(nodes: list[str]) -> dict[str, Load]:
    return {name: Load(number_of(name) * 7 % 85, number_of(name) * 11 % 60, 0) for name in nodes}


def _node(number: int) -> Json:
    labels = {keys.NODE_GROUP: _GROUPS[number % 3] if number % 19 else "other"}
    if zone := {1: "night", 2: "day"}.get(number % 23):
        labels[keys.REVOCABLE_ZONE] = zone
    return {"metadata": {"labels": labels, "annotations": {keys.OVERSUBSCRIPTION_CPU: "4000"}}}


def _annotated(annotations: dict[str, str]) -> Json:
    return {"metadata": {"annotations": annotations}}
