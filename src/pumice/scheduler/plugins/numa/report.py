"""A Numatopology, counted by NUMA node."""

from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache

from pumice.api.kubernetes.pod import Pod
from pumice.api.quantity import readable_resources
from pumice.api.volcano.numa import POLICIES, CpuDetail, NumaResource, NumatopologySpec, cpu_ranges
from pumice.scheduler.plugins.numa.layout import Counts, Layout

_MIRROR = "kubernetes.io/config.mirror"
"""Holds the UID by which the kubelet knows a static pod."""


@dataclass(frozen=True, eq=False)
class _Machine:
    numa_nodes: list[set[int]]
    usable: set[int]

    def by_numa(self, cpus: set[int]) -> Counts:
        return tuple(len(cpus & each) for each in self.numa_nodes)


@lru_cache(64)
def _machine(detail: tuple[tuple[str, CpuDetail], ...], reserved: int) -> _Machine:
    """A cluster has few models of machine, and each report repeats its own."""
    cpus = {cpu.start: at for name, at in detail for cpu in cpu_ranges(name)}
    numa_nodes: dict[int, set[int]] = {}
    for cpu, at in cpus.items():
        numa_nodes.setdefault(at.numa, set()).add(cpu)
    usable = sorted(cpus, key=lambda cpu: (cpus[cpu].socket, cpus[cpu].core, cpu))[reserved:]
    return _Machine([numa_nodes[numa] for numa in sorted(numa_nodes)], set(usable))


@lru_cache(256)
def _count(machine: _Machine, policy: str, allocatable: str) -> tuple[Layout, frozenset[int]]:
    """Also gives the CPUs that are taken."""
    free = _among(machine.usable, allocatable)
    sizes = tuple(map(len, machine.numa_nodes))
    layout = Layout(policy, sizes, machine.by_numa(machine.usable), machine.by_numa(free))
    return layout, frozenset(machine.usable - free)


class Report:
    def __init__(self, spec: NumatopologySpec) -> None:
        self.spec = spec
        # The kubelet keeps whole CPUs for the system, from the lowest cores.
        reserved = -(-readable_resources(spec.res_reserved).get("cpu", 0) // 1000)
        machine = _machine(tuple(spec.cpu_detail.items()), reserved)
        aligns = spec.policies.cpu_manager == "static" and spec.policies.topology_manager in POLICIES
        policy = spec.policies.topology_manager if aligns else ""
        self.layout, taken = _count(machine, policy, spec.numares.get("cpu", NumaResource()).allocatable)
        self.held: dict[str, Counts] = {}
        """By the pod's UID, or by its key if the exporter gives no UID."""
        for pod in spec.pod_allocations:
            own = _among(taken, ",".join(c.allocations.get("cpu", "") for c in pod.container_allocations))
            if own:
                self.held[pod.uid or f"{pod.namespace}/{pod.name}"] = machine.by_numa(own)
                taken -= own
        self.nameless = 0 if spec.pod_allocations else len(taken)
        """CPUs that are taken, where the exporter does not say by whom."""

    def entry(self, pod: Pod) -> str | None:
        """Its key in `held`. An unbound pod can only be the namesake of one that is listed."""
        names = (pod.uid, pod.annotations.get(_MIRROR), pod.key if pod.spec.node_name else None)
        return next((name for name in names if name in self.held), None)


def _among(cpus: Set[int], cpu_set: str) -> set[int]:
    # A range is never spelt out, since it may be of any length.
    found: set[int] = set()
    for part in cpu_ranges(cpu_set):
        found.update(part if len(part) <= len(cpus) else filter(part.__contains__, cpus))
    return found & cpus
