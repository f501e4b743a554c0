"""The promise that reserved room is never given to a stranger, checked on the stored objects."""

from pumice.api.koordinator.reservation import Reservation
from pumice.api.koordinator.reservation_use import allocated_uid, ignores_reservations
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.quantity import Resources, add, parse_resources
from pumice.api.volcano.cards import offer_of
from pumice.simulator.server import ApiServer


def trespass(server: ApiServer, pod: Pod, used: Resources) -> list[str]:
    """`used` is what the pods of its node request, now that it is bound."""
    name = pod.spec.node_name
    kept = [
        found
        for stored in server[Reservation].values()
        if isinstance(found := stored.object, Reservation)
        if found.status.node_name == name and found.phase == "Available"
    ]
    if not kept or ignores_reservations(pod) or not (node := server[Node].get(name)):
        return []
    if own := next((found for found in kept if found.uid == allocated_uid(pod)), None):
        return [] if own.owned_by(pod) else [f"{pod.key} does not own Reservation {own.name}"]
    pods = [p for s in server[Pod].values() if isinstance(p := s.object, Pod) and p.spec.node_name == name]
    assert isinstance(node.object, Node)
    free = offer_of(node.object)
    add(free, used, -1)
    for reservation in kept:
        consumers = [other for other in pods if allocated_uid(other) == reservation.uid]
        if consumers and reservation.spec.allocate_once:
            continue
        idle = parse_resources(reservation.status.allocatable)
        for consumer in consumers:
            add(idle, {} if consumer.finished else pod_requests(consumer.spec), -1)
        add(free, {resource: amount for resource, amount in idle.items() if amount > 0}, -1)
    short = [resource for resource in pod_requests(pod.spec) if free.get(resource, 0) < 0]
    return [f"binding {pod.key} takes reserved {resource} on node {name}" for resource in short]
