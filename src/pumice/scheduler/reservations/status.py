"""Keeps each Reservation's status, expires it, and cleans it away."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from pumice.api.effects import Delete, Effect, Failure, Patch, Record, WakeAt
from pumice.api.koordinator.reservation import Reservation, ReservationStatus
from pumice.api.koordinator.reservation_use import allocated_uid, allocation
from pumice.api.kubernetes.conditions import Condition, set_condition, transition_time
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Key, Reference
from pumice.api.patches import every_field, patch_status
from pumice.api.quantity import format_resources
from pumice.runtime.store import Change
from pumice.scheduler.reports.explain import Explanation
from pumice.scheduler.reservations.stand_ins import expiry, stand_in
from pumice.scheduler.state.rooms import Room
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import NOWHERE

_KEPT_WHEN_FINISHED = 24 * 3600
_KEPT_WITHOUT_NODE = 60


class ReservationStatuses:
    kinds = (Reservation, Node)

    def __init__(self, name: str, state: State, explanations: Mapping[Key, Explanation]) -> None:
        self.name = name
        self._state = state
        self._explanations = explanations
        self._on_node = state.store.index(Reservation, lambda found: found.status.node_name or None)

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if change.kind is Reservation:
            yield change.latest.key
        elif not change.new:
            yield from self._on_node[change.latest.name]

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not (reservation := self._state.store[Reservation].get(key)):
            return []
        old = reservation.status
        node_is_gone = bool(old.node_name) and old.node_name not in self._state.store[Node]
        if reservation.finished:
            return _collect(reservation, node_is_gone, now)
        room, names = self._state.rooms.by_uid.get(reservation.uid), self._state.scheduler_names
        ends = scheduler = problem = None
        try:
            ends = expiry(reservation)
            scheduler = stand_in(reservation).spec.scheduler_name
        except ValueError as error:
            problem = f"The Reservation is invalid: {error}."
        if not problem and scheduler not in names and old.node_name:
            return []  # Another scheduler has placed it, and keeps its status.
        if room and room.taken:
            new = _with(
                replace(self._placed(room, now), phase="Succeeded"), "Ready", False, "Succeeded", "", now
            )
        elif node_is_gone or (ends is not None and now >= ends):
            message = f'Node "{old.node_name}" is gone.' if node_is_gone else ""
            new = _with(replace(old, phase="Failed"), "Ready", False, "Expired", message, now)
        elif problem:
            # One that was placed holds no room now, so it must be placed anew once it is mended.
            new = _unplaced(ReservationStatus() if old.node_name else old, "Invalid", problem, now)
        elif scheduler not in names:
            named, served = scheduler or "default-scheduler", ", ".join(names)
            message = f'Its template names the scheduler "{named}", and Pumice serves only {served}.'
            new = _unplaced(old, "Unsupported", message, now)
        elif room and room.row != NOWHERE:
            new = self._placed(room, now)
        else:
            explanation = self._explanations.get(room.task.gang.key) if room and room.task.gang else None
            verdict = explanation.pods.get(room.task) if explanation and room else None
            new = _unplaced(old, "Unschedulable", verdict.message, now) if verdict else old
        marks = _marks(room) if room and new.node_name and not old.node_name else []
        return [*marks, *_write(reservation, new), *([] if ends is None else [WakeAt(ends)])]

    def _placed(self, room: Room, now: float) -> ReservationStatus:
        old = room.reservation.status
        bound = [task for task in room.consumers if task.pod.spec.node_name]
        owners = (Reference(namespace=t.pod.namespace, name=t.pod.name, uid=t.pod.uid) for t in bound)
        used = {name: sum(task.shape.request.get(name, 0) for task in bound) for name in room.reserved}
        status = replace(
            old,
            phase="Available",
            node_name=old.node_name or self._state.nodes.names[room.row],
            allocatable=dict(format_resources(room.reserved)),
            allocated=dict(format_resources({name: amount for name, amount in used.items() if amount})),
            current_owners=tuple(sorted(owners, key=lambda owner: owner.uid)),
        )
        status = _with(status, "Scheduled", True, "Scheduled", "", now)
        if room in self._state.rooms.waiting and (room.reservation.terminating or not self._is_free(room)):
            message = "Other pods still use some of its room."
            return _with(replace(status, phase="Waiting"), "Ready", False, "Waiting", message, now)
        return _with(status, "Ready", True, "Available", "", now)

    def _is_free(self, hold: Room) -> bool:
        """Of the holds on one node, the older is served first."""
        nodes, row = self._state.nodes, hold.row
        later = [r for r in self._state.rooms.waiting if r.row == row and _age(r) > _age(hold)]
        return all(
            nodes.used[name][row] - sum(room.task.shape.request.get(name, 0) for room in later)
            <= nodes.allocatable[name][row]
            for name in hold.reserved
        )


def _marks(room: Room) -> list[Effect]:
    """The running pods that it was placed over are marked first, since a restart knows consumers by that."""
    body = {"metadata": {"annotations": allocation(room.reservation)}}
    return [Patch(t.pod, body) for t in room.consumers if allocated_uid(t.pod) != room.reservation.uid]


def _age(room: Room) -> tuple[float, str]:
    return room.reservation.created, room.reservation.name


def _unplaced(status: ReservationStatus, reason: str, message: str, now: float) -> ReservationStatus:
    return _with(replace(status, phase="Pending"), "Scheduled", False, reason, message, now)


def _with(
    status: ReservationStatus, type: str, truth: bool, reason: str, message: str, now: float
) -> ReservationStatus:
    new = Condition(type, str(truth), reason, message)
    return replace(status, conditions=set_condition(status.conditions, new, now))


def _write(reservation: Reservation, new: ReservationStatus) -> list[Effect]:
    old = reservation.status
    if new == old:
        return []
    body = every_field(new)
    body["allocated"] = dict.fromkeys(old.allocated) | new.allocated
    body["allocatable"] = dict.fromkeys(old.allocatable) | new.allocatable
    effects: list[Effect] = [patch_status(reservation, body)]
    if new.node_name and not old.node_name:
        effects.append(
            Record(reservation, "Scheduled", f"Successfully assigned {reservation.name} to {new.node_name}")
        )
    for condition in new.conditions:
        if (condition.type, condition.status) == ("Scheduled", "False") and condition not in old.conditions:
            effects.append(Record(reservation, "FailedScheduling", condition.message, warning=True))
    return effects


def _collect(reservation: Reservation, node_is_gone: bool, now: float) -> list[Effect]:
    if (ended := transition_time(reservation.condition("Ready"))) is None:
        ended = reservation.created
    due = ended + (_KEPT_WITHOUT_NODE if node_is_gone else _KEPT_WHEN_FINISHED)
    if reservation.terminating:
        return []
    return [Delete(reservation)] if now >= due else [WakeAt(due)]
