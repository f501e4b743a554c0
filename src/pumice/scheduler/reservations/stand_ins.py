"""The pod and the PodGroup that stand for a Reservation."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pumice.api import keys
from pumice.api.koordinator.reservation import Reservation
from pumice.api.koordinator.reservation_use import holds, number, order_of, unreadable
from pumice.api.kubernetes.pod import Container, Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.kubernetes.selectors import NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.meta import ObjectMeta
from pumice.api.times import parse_duration
from pumice.api.volcano.scheduling import PodGroupSpec
from pumice.scheduler.state.rooms import StandIn, StandInGroup

P = TypeVar("P", bound=Pod)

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
    if spec.pre_allocation_policy.mode not in ("", "Default"):
        raise ValueError(f"preAllocationPolicy.mode {spec.pre_allocation_policy.mode} is not supported")
    expiry(reservation)
    try:
        pod = msgspec.convert(spec.template or {}, StandIn)
    except msgspec.ValidationError as error:
        raise ValueError(f"its template cannot be read: {error}") from None
    if not pod.spec.containers:
        raise ValueError("its template has no containers")
    if holds(reservation) and not (spec.pre_allocation and pod.spec.node_name):
        raise ValueError(f"{keys.HOLD} needs preAllocation and a nodeName in the template")
    labels, annotations = pod.labels | reservation.labels, pod.annotations | reservation.annotations
    if labels.get(keys.PRE_ALLOCATION_REQUIRED) == "true" and not spec.pre_allocation:
        raise ValueError(f"{keys.PRE_ALLOCATION_REQUIRED} needs preAllocation")
    if problem := unreadable(reservation.annotations):
        raise ValueError(problem)
    order_of(reservation)
    number(labels, keys.KOORDINATOR_PRIORITY)
    number(annotations, keys.GANG_MIN_AVAILABLE)
    metadata = replace(
        reservation.metadata,
        namespace=pod.namespace or "default",
        labels=labels,
        annotations=annotations,
        deletion_timestamp=None,
    )
    # An ephemeral volume's claim is made for a pod that exists.
    volumes = tuple(volume for volume in pod.spec.volumes if not volume.ephemeral)
    pod = StandIn(metadata, replace(pod.spec, volumes=volumes, scheduling_gates=()))
    pod_requests((pod := with_default_requests(pod)).spec)
    return _pinned(pod)


def with_default_requests(pod: P) -> P:
    """The API server fills in a real pod's requests from its limits."""

    def filled(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(c, resources=replace(c.resources, requests=c.resources.limits | c.resources.requests))
            for c in containers
        )

    spec = pod.spec
    return replace(
        pod,
        spec=replace(spec, containers=filled(spec.containers), init_containers=filled(spec.init_containers)),
    )


def pinned_to(reservation: Reservation) -> str:
    return msgspec.convert(reservation.spec.template or {}, StandIn).spec.node_name


def gang_name(reservation: Reservation) -> str | None:
    """Reservations that name one gang are placed all or none."""
    if name := reservation.annotations.get(keys.GANG_NAME):
        return name
    match reservation.spec.template:
        case {"metadata": {"annotations": {keys.GANG_NAME: str(name)}}}:
            return name or None
    return None


def stand_in_group(name: str, pod: Pod, min_member: int, queue: str) -> StandInGroup:
    priorities = (pod.spec.priority, number(pod.labels, keys.KOORDINATOR_PRIORITY), _HIGHEST_PRIORITY)
    return StandInGroup(
        ObjectMeta(name, _NAMESPACE, creation_timestamp=pod.metadata.creation_timestamp),
        PodGroupSpec(min_member=min_member, queue=queue),
        priority=next(priority for priority in priorities if priority is not None),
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
