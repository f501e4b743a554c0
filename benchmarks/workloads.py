"""What the schedulers are given. Every contender gets the same nodes and pods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Api, Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.local.nodes import simulated_node

GPUS_PER_NODE = 8
_ZONES = 4
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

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
            node = simulated_node(node_name(number), gpu=GPUS_PER_NODE)
            node["metadata"]["labels"][_ZONE] = _zone_of(node_name(number))
            yield Node.api, node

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

    def check_gangs(self, placed: Iterable[tuple[Pod, str]]) -> None:
        """Stop unless each gang may be where it is, given each pod with its node."""
        gangs = defaultdict(list)
        for pod, node in placed:
            gangs[pod.annotations[keys.GROUP_NAME]].append(node)
        for gang, nodes in gangs.items():
            if not self.allows(nodes):
                raise SystemExit(f"Gang {gang} may not be on {nodes}.")

    def allows(self, nodes: list[str]) -> bool:
        """Whether a gang may be on these nodes."""
        return True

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


class AntiAffinity(Workload):
    def pod_spec(self, gang: str) -> Json:
        return super().pod_spec(gang) | {"affinity": {"podAntiAffinity": {_REQUIRED: [_term(gang, _HOST)]}}}

    def allows(self, nodes: list[str]) -> bool:
        return len(set(nodes)) == len(nodes)


class Affinity(Workload):
    def pod_spec(self, gang: str) -> Json:
        return super().pod_spec(gang) | {"affinity": {"podAffinity": {_REQUIRED: [_term(gang, _ZONE)]}}}

    def allows(self, nodes: list[str]) -> bool:
        return len(set(map(_zone_of, nodes))) == 1


class Spread(Workload):
    def pod_spec(self, gang: str) -> Json:
        constraint = _term(gang, _ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return super().pod_spec(gang) | {"topologySpreadConstraints": [constraint]}

    def allows(self, nodes: list[str]) -> bool:
        return set(Counter(map(_zone_of, nodes)).values()) == {self.size // _ZONES}


def _term(gang: str, key: str) -> Json:
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"gang": gang}}}


def _zone_of(node: str) -> str:
    return f"zone-{number_of(node) % _ZONES}"


def node_name(number: int) -> str:
    return f"gpu-{number}"


def number_of(name: str) -> int:
    return int(name.rpartition("-")[2])


WORKLOADS = {
    "big-gangs": Workload(nodes=1000, gangs=50, size=100),
    "many-nodes": Workload(nodes=5000, gangs=625, size=8),
    **{f"jobs-{n}x{10_000 // n}": Jobs(nodes=1500, gangs=n, size=10_000 // n) for n in (10_000, 500, 20, 1)},
    **{
        f"{name}-{nodes}": workload(nodes=nodes, gangs=250, size=8)
        for name, workload in {"anti-affinity": AntiAffinity, "affinity": Affinity, "spread": Spread}.items()
        for nodes in (1000, 5000)
    },
}
