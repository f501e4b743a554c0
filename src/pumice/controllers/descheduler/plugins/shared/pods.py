"""The pods of a round: which count, which go first, and what state they are in."""

from collections.abc import Callable, Iterable, Iterator

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import ContainerStatus, Pod
from pumice.api.quantity import Resources, add
from pumice.controllers.descheduler.plugin import Round
from pumice.controllers.migration.order import eviction_order


def staying(round: Round, node: Node) -> list[Pod]:
    """Without those on their way out, or each round would move one more pod for the same cause."""
    return [pod for pod in round.pods_on(node) if not (pod.finished or pod.terminating or round.leaving(pod))]


def in_transit(round: Round, node: Node) -> list[Pod]:
    return [
        pod for pod in round.pods_on(node) if round.leaving(pod) and not (pod.finished or pod.terminating)
    ]


def unsettled(round: Round, pods: Iterable[Pod]) -> bool:
    """Their spread cannot be judged until those that are leaving have landed."""
    return any(pod.terminating or round.leaving(pod) for pod in pods)


def movable(round: Round, pods: Iterable[Pod], selects: Callable[[Pod], bool]) -> list[Pod]:
    return sorted((pod for pod in pods if selects(pod) and round.evictable(pod)), key=eviction_order)


def selected(round: Round, selects: Callable[[Pod], bool]) -> Iterator[Pod]:
    """Failed ones too."""
    return (pod for node in round.nodes for pod in round.pods_on(node) if selects(pod))


def total_request(round: Round, pods: Iterable[Pod]) -> Resources:
    total: Resources = {}
    for pod in pods:
        add(total, round.request(pod))
    return total


def containers(pod: Pod, with_init: bool) -> tuple[ContainerStatus, ...]:
    return pod.status.container_statuses + (pod.status.init_container_statuses if with_init else ())


def states(pod: Pod, with_init: bool) -> set[str]:
    """The pod's phase and reason, and why its containers wait or ended."""
    parts = [part for one in containers(pod, with_init) for part in (one.state.waiting, one.state.terminated)]
    return {pod.status.phase, pod.status.reason, *(part.reason for part in parts if part)} - {""}
