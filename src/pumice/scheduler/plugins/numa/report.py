"""A Numatopology, counted by NUMA node."""

from collections import Counter
from collections.abc import Iterable

from pumice.api.numa import POLICIES, NumaResource, NumatopologySpec, cpu_ranges
from pumice.api.pod import Pod
from pumice.api.quantity import readable_resources
from pumice.scheduler.plugins.numa.layout import Counts, Layout

_MIRROR = "kubernetes.io/config.mirror"
"""Holds the UID by which the kubelet knows a static pod."""


class Report:
    def __init__(self, spec: NumatopologySpec) -> None:
        self.spec = spec
        cpus = {cpu.start: at for name, at in spec.cpu_detail.items() for cpu in cpu_ranges(name)}
        self._numa_of = {cpu: at.numa for cpu, at in cpus.items()}
        self._numa_nodes = sorted(set(self._numa_of.values()))
        # The kubelet keeps whole CPUs for the system, from the lowest cores.
        reserved = -(-readable_resources(spec.res_reserved).get("cpu", 0) // 1000)
        usable = set(sorted(cpus, key=lambda cpu: (cpus[cpu].socket, cpus[cpu].core, cpu))[reserved:])
        free = _among(usable, spec.numares.get("cpu", NumaResource()).allocatable)
        aligns = spec.policies.cpu_manager == "static" and spec.policies.topology_manager in POLICIES
        policy = spec.policies.topology_manager if aligns else ""
        self.layout = Layout(policy, self._count(cpus), self._count(usable), self._count(free))
        self.held: dict[str, Counts] = {}
        """By the pod's UID, or by its key if the exporter gives no UID."""
        taken = usable - free
        for pod in spec.pod_allocations:
            own = _among(taken, ",".join(c.allocations.get("cpu", "") for c in pod.container_allocations))
            if own:
                self.held[pod.uid or f"{pod.namespace}/{pod.name}"] = self._count(own)
                taken -= own
        self.nameless = 0 if spec.pod_allocations else len(taken)
        """CPUs that are taken, where the exporter does not say by whom."""

    def entry(self, pod: Pod) -> str | None:
        """Its key in `held`. An unbound pod can only be the namesake of one that is listed."""
        names = (pod.uid, pod.annotations.get(_MIRROR), pod.key if pod.spec.node_name else None)
        return next((name for name in names if name in self.held), None)

    def _count(self, cpus: Iterable[int]) -> Counts:
        counts = Counter(self._numa_of[cpu] for cpu in cpus)
        return tuple(counts[numa] for numa in self._numa_nodes)


def _among(cpus: set[int], cpu_set: str) -> set[int]:
    # A range is never spelt out, since it may be of any length.
    return {
        cpu
        for part in cpu_ranges(cpu_set)
        for cpu in (part if len(part) < len(cpus) else cpus)
        if cpu in part
    } & cpus
