"""Numatopologies, which Volcano's resource exporter writes for each node, and the CPUs that a pod pins."""

import re
from functools import lru_cache
from typing import ClassVar

from msgspec import field

from pumice.api.kubernetes.pod import PodSpec
from pumice.api.meta import Api, Object, Struct
from pumice.api.quantity import ResourceList, readable_resources

BEST_EFFORT, RESTRICTED, SINGLE_NUMA_NODE = POLICIES = ("best-effort", "restricted", "single-numa-node")
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class Policies(Struct, frozen=True):
    cpu_manager: str = field(default="", name="CPUManagerPolicy")
    topology_manager: str = field(default="", name="TopologyManagerPolicy")


class NumaResource(Struct, frozen=True):
    allocatable: str = ""
    """For `cpu`, those that no container has to itself."""


class CpuDetail(Struct, frozen=True):
    numa: int = 0
    socket: int = 0
    core: int = 0


class ContainerAllocation(Struct, frozen=True):
    allocations: dict[str, str] = {}


class PodAllocation(Struct, frozen=True):
    uid: str = ""
    namespace: str = ""
    name: str = ""
    container_allocations: tuple[ContainerAllocation, ...] = ()


class NumatopologySpec(Struct, frozen=True):
    policies: Policies = Policies()
    res_reserved: ResourceList = {}
    numares: dict[str, NumaResource] = {}
    cpu_detail: dict[str, CpuDetail] = {}
    pod_allocations: tuple[PodAllocation, ...] = ()


class Numatopology(Object, frozen=True):
    api: ClassVar[Api] = Api(
        "nodeinfo.volcano.sh/v1alpha1", "Numatopology", "numatopologies", namespaced=False, optional=True
    )
    spec: NumatopologySpec = NumatopologySpec()


@lru_cache(1024)
def cpu_ranges(cpu_set: str) -> tuple[range, ...]:
    """Of a list such as `0-3,8`. A part that cannot be read names no CPU."""
    parts = (_RANGE.fullmatch(part.strip()) for part in cpu_set.split(","))
    return tuple(range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part)


def pinned_cpus(spec: PodSpec) -> tuple[int, ...] | None:
    """How many CPUs each lasting container gets to itself. None unless the pod is Guaranteed."""
    pinned = []
    for place, container in enumerate((*spec.init_containers, *spec.containers)):
        limits = readable_resources(container.resources.limits)
        requests = limits | readable_resources(container.resources.requests)
        if not all(limits.get(name) and requests[name] == limits[name] for name in ("cpu", "memory")):
            return None
        lasts = place >= len(spec.init_containers) or container.restart_policy == "Always"
        if lasts and limits["cpu"] % 1000 == 0:
            pinned.append(limits["cpu"] // 1000)
    return tuple(pinned)
