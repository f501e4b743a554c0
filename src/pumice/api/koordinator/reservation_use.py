"""The labels and annotations by which pods and Reservations say how they go together."""

import math
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec

from pumice.api import keys
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.node import Taint, Toleration, tolerated
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import NodeSelectorTerm, meets
from pumice.api.meta import Reference, Struct
from pumice.api.nesting import decode_json
from pumice.api.quantity import Resources

T = TypeVar("T")

WISHES = (keys.RESERVATION_AFFINITY, keys.EXACT_MATCH_RESERVATION)
"""The annotations by which a pod chooses among its Reservations."""
_CORDON = Taint(keys.CORDON_TAINT, effect="NoSchedule")


class _Terms(Struct, frozen=True):
    reservation_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class _Affinity(Struct, frozen=True):
    name: str = ""
    reservation_selector: dict[str, str] = {}
    required: _Terms | None = msgspec.field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    tolerations: tuple[Toleration, ...] = ()


class _ExactMatch(Struct, frozen=True):
    resource_names: tuple[str, ...] = ()


class _Restriction(Struct, frozen=True):
    resources: tuple[str, ...] = ()


_FORMATS: dict[str, type[Struct]] = {
    keys.RESERVATION_AFFINITY: _Affinity,
    keys.EXACT_MATCH_RESERVATION: _ExactMatch,
    keys.RESERVATION_RESTRICTED: _Restriction,
}


def allocation(reservation: Reservation) -> dict[str, str]:
    """What rides on a consumer's Binding. The ledger is rebuilt from it."""
    record = {"name": reservation.name, "uid": reservation.uid}
    return {keys.RESERVATION_ALLOCATED: msgspec.json.encode(record).decode()}


def allocated_uid(pod: Pod) -> str:
    found = _read(pod.annotations.get(keys.RESERVATION_ALLOCATED), Reference)
    return found.uid if found else ""


def needs_reservation(pod: Pod) -> bool:
    return bool(pod.annotations.get(keys.RESERVATION_AFFINITY))


def ignores_reservations(pod: Pod) -> bool:
    return pod.labels.get(keys.RESERVATION_IGNORED) == "true"


def unreadable(annotations: Mapping[str, str]) -> str | None:
    """What is wrong with the first of the annotations here that cannot be read."""
    for key, type in _FORMATS.items():
        if text := annotations.get(key):
            try:
                decode_json(text, type)
            except msgspec.DecodeError as error:
                return f"the annotation {key} cannot be read: {error}"
    return None


def holds(reservation: Reservation) -> bool:
    return reservation.annotations.get(keys.HOLD) == "true"


def order_of(reservation: Reservation) -> float:
    return number(reservation.labels, keys.RESERVATION_ORDER) or math.inf


def number(values: Mapping[str, str], key: str) -> int | None:
    """Raises ValueError."""
    try:
        return int(values[key]) if values.get(key) else None
    except ValueError:
        raise ValueError(f"{key} must be a whole number") from None


def restricted_to(reservation: Reservation, reserved: Resources) -> Collection[str]:
    """The resources that a consumer cannot top up from the node."""
    if reservation.spec.allocate_policy != "Restricted":
        return ()
    options = _read(reservation.annotations.get(keys.RESERVATION_RESTRICTED), _Restriction)
    return (options and reserved.keys() & options.resources) or reserved


def usable_by(
    reservation: Reservation, pod: Pod, request: Resources, reserved: Resources, node_labels: dict[str, str]
) -> bool:
    """Whether an owner's own annotations let it use the Reservation."""
    if unreadable(pod.annotations):
        return False
    exact = _read(pod.annotations.get(keys.EXACT_MATCH_RESERVATION), _ExactMatch)
    if exact and any(request.get(name, 0) != reserved.get(name, 0) for name in exact.resource_names):
        return False
    if reservation.terminating:
        return False
    closed = reservation.spec.unschedulable
    if not needs_reservation(pod):
        return not closed
    if not (affinity := _read(pod.annotations[keys.RESERVATION_AFFINITY], _Affinity)):
        return False
    if affinity.name:
        return affinity.name == reservation.name
    taints = [taint for taint in reservation.spec.taints if taint.effect != "PreferNoSchedule"]
    if not all(tolerated(taint, affinity.tolerations) for taint in taints + [_CORDON] * closed):
        return False
    labels = node_labels | reservation.labels
    return affinity.reservation_selector.items() <= labels.items() and (
        not affinity.required
        or any(
            term.match_expressions and meets(labels, term.match_expressions)
            for term in affinity.required.reservation_selector_terms
        )
    )


def _read(text: str | None, type: type[T]) -> T | None:
    try:
        return decode_json(text, type) if text else None
    except msgspec.DecodeError:
        return None
