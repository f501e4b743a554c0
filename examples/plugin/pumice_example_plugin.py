"""Two scheduler plugins. docs/plugins.md explains them."""

from pumice.plugin import Gang, Nodes, Plugin, Pod

NEEDS = "example.com/min-gpu-memory"


class GpuMemory(Plugin):
    """Give a pod the smallest GPUs that have the memory it asks for, in MiB."""

    reason = "node(s) had too little GPU memory"
    reads = (NEEDS,)

    def __init__(self, label: str = "nvidia.com/gpu.memory", weight: float = 1):
        self.label, self.weight = label, weight

    def filter(self, pod: Pod, nodes: Nodes):
        return nodes.label(self.label, "0").astype(int) >= int(pod.annotations.get(NEEDS, 0))

    def score(self, pod: Pod, nodes: Nodes):
        memory = nodes.label(self.label, "0").astype(int)
        return self.weight * 100 * (1 - memory / max(memory.max(), 1))


class SmallFirst(Plugin):
    """Gangs with fewer members go first."""

    def order_gangs(self, gang: Gang):
        return gang.min_member
