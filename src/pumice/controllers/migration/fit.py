"""A quick guess at whether a pod fits a node. Only a Reservation is sure."""

from collections.abc import Collection

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests, resized_spec
from pumice.api.quantity import Resources, add
from pumice.api.volcano.oversubscription import allocatable_of
from pumice.controllers.migration.node_rules import welcomes
from pumice.runtime.store import Store


def _node_name(pod: Pod) -> str | None:
    return pod.spec.node_name or None


class Fit:
    """It remembers its sums, so it serves for one look at the store. Each pod requests one of `pods`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._requests: dict[str, Resources] = {}
        self._requested: dict[str, Resources] = {}
        self._allocatable: dict[str, Resources] = {}

    def pods_on(self, node: Node) -> Collection[Pod]:
        return self._store.index(Pod, _node_name)[node.name].values()

    def request(self, pod: Pod) -> Resources:
        if pod.key not in self._requests:
            self._requests[pod.key] = {**pod_requests(resized_spec(pod)), "pods": 1}
        return self._requests[pod.key]

    def requested(self, node: Node) -> Resources:
        if node.name not in self._requested:
            total: Resources = {}
            for pod in self.pods_on(node):
                if not pod.finished:
                    add(total, self.request(pod))
            self._requested[node.name] = total
        return self._requested[node.name]

    def allocatable(self, node: Node) -> Resources:
        if node.name not in self._allocatable:
            self._allocatable[node.name] = allocatable_of(node)
        return self._allocatable[node.name]

    def fits(self, pod: Pod, node: Node) -> bool:
        if not welcomes(pod, node):
            return False
        if pod.spec.node_name == node.name:
            return True
        room, used = self.allocatable(node), self.requested(node)
        return all(used.get(name, 0) + need <= room.get(name, 0) for name, need in self.request(pod).items())

    def fits_elsewhere(self, pod: Pod) -> bool:
        nodes = self._store[Node].values()
        return any(node.name != pod.spec.node_name and node.ready and self.fits(pod, node) for node in nodes)
