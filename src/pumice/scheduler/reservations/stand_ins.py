"""The pod and the PodGroup that stand for a Reservation."""

import msgspec
from msgspec.structs import replace

from pumice.api import keys
from pumice.api.meta import ObjectMeta
from pumice.api.reservation import Reservation
from pumice.api.reservation_use import holds
from pumice.api.scheduling import PodGroupSpec
from pumice.api.selectors import NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.times import parse_duration
from pumice.scheduler.state.rooms import UNCHARGED, StandIn, StandInGroup

_NAMESPACE = "Reservation"
"""No real namespace has a capital letter."""
_HIGHEST_PRIORITY = 2**31 - 1


def stand_in(reservation: Reservation) -> StandIn:
    """Raises ValueError, saying what is wrong with the Reservation."""
    spec = reservation.spec
    if not spec.owners:
        raise ValueError("it has no owners")
    if spec.allocate_policy not in ("", "Aligned", "Restricted"):
        raise ValueError("allocatePolicy must be Aligned or Restricted")
    if spec.pre_allocation and spec.allocate_policy != "Restricted":
        raise ValueError("preAllocation needs allocatePolicy: Restricted")
    expiry(reservation)
    pod = msgspec.convert(spec.template or {}, StandIn)
    if not pod.spec.containers:
        raise ValueError("its template has no containers")
    if holds(reservation) and not (spec.pre_allocation and pod.spec.node_name):
        raise ValueError(f"{keys.HOLD} needs preAllocation and a nodeName in the template")
    metadata = replace(
        reservation.metadata,
        namespace=pod.namespace or "default",
        labels=pod.labels | reservation.labels,
        annotations=pod.annotations | reservation.annotations,
        deletion_timestamp=None,
    )
    # The API server fills in a real pod's requests from its limits.
    containers = tuple(
        replace(c, resources=replace(c.resources, requests=c.resources.limits | c.resources.requests))
        for c in pod.spec.containers
    )
    return _pinned(replace(pod, metadata=metadata, spec=replace(pod.spec, containers=containers)))


def pinned_to(reservation: Reservation) -> str:
    return msgspec.convert(reservation.spec.template or {}, StandIn).spec.node_name


def stand_in_group(pod: StandIn, charged: bool) -> StandInGroup:
    """Reservations that name one gang are placed all or none."""
    gang, size = pod.annotations.get(keys.GANG_NAME), pod.annotations.get(keys.GANG_MIN_AVAILABLE, "")
    label = pod.labels.get(keys.KOORDINATOR_PRIORITY, "")
    priority = int(label) if label.isdecimal() else _HIGHEST_PRIORITY
    return StandInGroup(
        ObjectMeta(
            f"gang:{gang}" if gang else pod.name,
            _NAMESPACE,
            creation_timestamp=pod.metadata.creation_timestamp,
        ),
        PodGroupSpec(
            min_member=int(size) if gang and size.isdecimal() else 1,
            queue=(pod.annotations.get(keys.QUEUE_ANNOTATION) or keys.DEFAULT_QUEUE)
            if charged
            else UNCHARGED,
        ),
        priority=priority if pod.spec.priority is None else pod.spec.priority,
    )


def expiry(reservation: Reservation) -> float | None:
    """`expires` wins over the default ttl, which would otherwise cut it short. Raises ValueError."""
    spec = reservation.spec
    if (ttl := parse_duration(spec.ttl)) == 0:
        return None
    if not spec.expires:
        return reservation.created + ttl
    return (
        spec.expires.timestamp()
        if ttl == 24 * 3600
        else min(spec.expires.timestamp(), reservation.created + ttl)
    )


def _pinned(pod: StandIn) -> StandIn:
    """`nodeName` becomes a node affinity, so that the node must still pass every filter."""
    if not pod.spec.node_name:
        return pod
    affinity, pin = pod.spec.affinity, Requirement("metadata.name", "In", (pod.spec.node_name,))
    required = affinity.node_affinity.required
    terms = required.node_selector_terms if required else (NodeSelectorTerm(),)
    required = NodeSelector(tuple(replace(term, match_fields=(*term.match_fields, pin)) for term in terms))
    affinity = replace(affinity, node_affinity=replace(affinity.node_affinity, required=required))
    return replace(pod, spec=replace(pod.spec, node_name="", affinity=affinity))
