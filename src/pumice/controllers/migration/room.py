"""Whether reserved room is really there for the replacement. An Available Reservation does not prove it."""

from collections.abc import Sequence

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.koordinator.reservation_use import allocated_uid
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.quantity import Resources, add, readable_resources
from pumice.controllers.migration.fit import Fit
from pumice.controllers.migration.move import Move
from pumice.runtime.store import Store


def room_refusal(moves: Sequence[Move], store: Store) -> str | None:
    """A Reservation may be smaller than the pod, be lent out, or be on a node that has lost devices."""
    fit = Fit(store)
    for move in moves:
        if not (move.source and move.reservation and (node := store[Node].get(move.target))):
            continue
        reserved = readable_resources(move.reservation.status.allocatable)
        rest = {name: max(n - reserved.get(name, 0), 0) for name, n in pod_requests(move.source.spec).items()}
        # A hold that still waits comes before a top-up, but after what is reserved.
        phases = ("Available", "Waiting") if any(rest.values()) else ("Available",)
        taken, room = dict(fit.requested(node)), fit.allocatable(node)
        for found in store.index(Reservation, _node_name)[node.name].values():
            if found.phase in phases:
                add(taken, _idle(found, node, fit))
        if short := sorted(name for name, n in rest.items() if taken.get(name, 0) + n > room.get(name, 0)):
            names = ", ".join(short)
            return f'Node "{node.name}" has too little {names} for the replacement of Pod "{move.key}"'
    return None


def rival_for_room(job: PodMigrationJob, store: Store) -> PodMigrationJob | None:
    """Of the running jobs that name one Reservation, it is for the one that evicts, or else the oldest."""
    sharing = store.index(PodMigrationJob, _reservation_name)[_reservation_name(job)].values()
    first = min(sharing, key=lambda each: (not each.evicting, each.created, each.name), default=job)
    return None if first.uid == job.uid or job.evicting else first


def _idle(found: Reservation, node: Node, fit: Fit) -> Resources:
    """Read from the pods, since the Reservation's status lags behind them."""
    consumers = [pod for pod in fit.pods_on(node) if not pod.finished and allocated_uid(pod) == found.uid]
    if consumers and found.spec.allocate_once:
        return {}
    idle = readable_resources(found.status.allocatable)
    for pod in consumers:
        add(idle, fit.request(pod), -1)
    return {name: n for name, n in idle.items() if n > 0}


def _node_name(found: Reservation) -> str | None:
    return found.status.node_name or None


def _reservation_name(job: PodMigrationJob) -> str | None:
    ref = job.spec.reservation_options.reservation_ref
    return ref.name if ref and job.phase == "Running" and job.condition("ReservationCreated") else None
