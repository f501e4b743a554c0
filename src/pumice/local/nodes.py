"""Node objects with no machine behind them."""

from pumice.api.keys import GPU
from pumice.api.meta import Json


def simulated_node(
    name: str, *, gpu: int = 8, cpu: int | str = 64, memory: str = "512Gi", pods: int = 110
) -> Json:
    """A Ready node. The API server keeps a Node's status at creation, so one write is enough."""
    resources = {"cpu": str(cpu), "memory": memory, "ephemeral-storage": "1Ti", "pods": str(pods)}
    if gpu:
        resources[GPU] = str(gpu)
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "message": "No container runs here"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [ready],
            "nodeInfo": {"kubeletVersion": "simulated"},
        },
    }
