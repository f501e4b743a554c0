"""What the schedulers are given. Every contender gets the same nodes and pods."""

from collections.abc import Iterator
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.batch import Job
from pumice.api.meta import Api, Json
from pumice.api.node import Node
from pumice.api.pod import Pod
from pumice.api.scheduling import PodGroup
from pumice.local.nodes import simulated_node

GPUS_PER_NODE = 8

Objects = Iterator[tuple[Api, Json]]


@dataclass(frozen=True)
class Workload:
    nodes: int
    gangs: int
    size: int
    needs_controllers = False

    @property
    def pods(self) -> int:
        return self.gangs * self.size

    def cluster(self) -> Objects:
        for number in range(self.nodes):
            yield Node.api, simulated_node(node_name(number), gpu=GPUS_PER_NODE)

    def waiting(self, scheduler: str, grouped: bool) -> Objects:
        """The pods, and their PodGroups for a scheduler that reads those."""
        for gang in (f"gang-{number}" for number in range(self.gangs)):
            if grouped:
                needs = {"cpu": str(4 * self.size), "memory": f"{16 * self.size}Gi", keys.GPU: str(self.size)}
                spec = {"minMember": self.size, "minResources": needs, "queue": keys.DEFAULT_QUEUE}
                yield PodGroup.api, {"metadata": {"name": gang, "namespace": "default"}, "spec": spec}
            for index in range(self.size):
                metadata = {
                    "name": f"{gang}-{index}",
                    "namespace": "default",
                    "labels": {"gang": gang},
                    "annotations": {keys.GROUP_NAME: gang},
                }
                yield (
                    Pod.api,
                    {"metadata": metadata, "spec": self.pod_spec(gang) | {"schedulerName": scheduler}},
                )

    def submitted(self) -> Objects:
        """What is created once the scheduler runs. The clock starts with the first of these."""
        return iter(())

    def pod_spec(self, gang: str) -> Json:
        amounts = {"cpu": "4", "memory": "16Gi", keys.GPU: "1"}
        resources = {"requests": amounts, "limits": amounts}
        return {"containers": [{"name": "main", "image": "trainer", "resources": resources}]}


@dataclass(frozen=True)
class Jobs(Workload):
    """Volcano Jobs, so the controllers create the PodGroups and the pods."""

    needs_controllers = True

    def waiting(self, scheduler: str, grouped: bool) -> Objects:
        return iter(())

    def submitted(self) -> Objects:
        for name in (f"job-{number}" for number in range(self.gangs)):
            task = {"name": "worker", "replicas": self.size, "template": {"spec": self.pod_spec(name)}}
            yield Job.api, {"metadata": {"name": name, "namespace": "default"}, "spec": {"tasks": [task]}}


def node_name(number: int) -> str:
    return f"gpu-{number}"


WORKLOADS = {
    "big-gangs": Workload(nodes=1000, gangs=50, size=100),
    "many-nodes": Workload(nodes=5000, gangs=625, size=8),
    "jobs": Jobs(nodes=1000, gangs=500, size=10),
}
