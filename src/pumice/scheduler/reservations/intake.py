"""Brings the ledger of reserved room in line with the Reservations that the watch shows."""

from typing import Any

from pumice.api import keys
from pumice.api.node import Node
from pumice.api.pod import Pod
from pumice.api.reservation import Reservation
from pumice.api.reservation_use import holds
from pumice.api.scheduling import PodGroup
from pumice.runtime.store import Change
from pumice.scheduler.intake import Intake
from pumice.scheduler.reservations.stand_ins import pinned_to, stand_in, stand_in_group
from pumice.scheduler.state.rooms import Room, StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import CHARGED, NOWHERE, Status, Task
from pumice.scheduler.unsupported import unsupported_in_pod


class ReservationIntake:
    def __init__(self, state: State, intake: Intake) -> None:
        self._state = state
        self._intake = intake
        self._replacing = state.store.index(Reservation, lambda found: found.annotations.get(keys.REPLACES))
        self._holds = state.store.index(Reservation, lambda found: holds(found) or None)

    def observe(self, change: Change[Any]) -> None:
        """Call it after the scheduler's own intake."""
        if change.kind is Reservation:
            self._put(change.latest, gone=change.new is None)
        elif change.kind is Node and change.new and not change.old:
            for reservation in self._holds[True].values():
                self._put(reservation, gone=False)
        elif change.kind is Pod:
            if (row := self._state.nodes.row_of.get(change.latest.spec.node_name)) is not None:
                self._review_waiting(row)
            for reservation in self._replacing[change.latest.uid].values():
                if room := self._state.rooms.by_uid.get(reservation.uid):
                    self._put_group(room.task.pod)

    def _put(self, reservation: Reservation, gone: bool) -> None:
        state, rooms = self._state, self._state.rooms
        pod = None if gone or reservation.finished else self._stand_in(reservation)
        room = rooms.by_uid.get(reservation.uid)
        if room and not (pod and self._unchanged(room, reservation, pod)):
            self._remove(room)
            room = None
        if not pod:
            return
        if room:
            rooms.remove(room)
            room.reservation = reservation
        else:
            shape = state.shapes.of(pod)
            room = Room(reservation, Task(pod, shape, state.gangs[self._put_group(pod)]), shape)
        rooms.add(room)
        if node := reservation.status.node_name:
            self._settle(room, state.nodes.row(node))
        elif holds(reservation) and (node := pinned_to(reservation)) in state.store[Node]:
            self._settle(room, state.nodes.row(node))
        elif room.task.status is Status.ABSENT:
            state.move(
                room.task,
                Status.BLOCKED if room.whole.problem or unsupported_in_pod(room.whole) else Status.PENDING,
            )
        if holds(reservation) and room.row != NOWHERE and reservation.phase != "Available":
            rooms.waiting[room] = None
        self._announce(room)
        # Room that owners may now use is not among what their wake conditions count.
        self._intake.news.everything |= reservation.phase == "Available"

    def _stand_in(self, reservation: Reservation) -> StandIn | None:
        try:
            pod = stand_in(reservation)
        except ValueError:
            return None
        placed = bool(reservation.status.node_name)
        served = pod.spec.scheduler_name in self._state.scheduler_names
        return pod if placed or (served and not reservation.terminating) else None

    def _unchanged(self, room: Room, reservation: Reservation, pod: StandIn) -> bool:
        old, node = room.task.pod, reservation.status.node_name
        same_node = not node or (room.row != NOWHERE and self._state.nodes.names[room.row] == node)
        return same_node and (old.spec, old.labels, old.annotations) == (
            pod.spec,
            pod.labels,
            pod.annotations,
        )

    def _settle(self, room: Room, row: int) -> None:
        """Its consumers may have been seen first."""
        rooms = self._state.rooms
        if room.row != row:
            room.row = row
            rooms.resize(room)
            for task in list(self._state.nodes.tasks[row]):
                if task.pod.spec.node_name and not rooms.drawn_on(task):
                    rooms.arrived(task, None)

    def _remove(self, room: Room) -> None:
        state, gang = self._state, room.task.gang
        assert gang
        state.rooms.remove(room)
        state.rooms.forget_consumers(room)
        state.move(room.task, Status.ABSENT)
        self._announce(room)
        self._intake.news.freed = True
        if room.row != NOWHERE:
            self._intake.news.emptied.add(room.row)
            self._review_waiting(room.row)
        if not gang.tasks and gang.group:
            self._intake.observe(Change(PodGroup, gang.group, None, gang.group))

    def _put_group(self, pod: Pod) -> str:
        """A migration is charged once: to the pod while that runs, and then to the room that awaits it."""
        assert isinstance(pod, StandIn)
        source = self._state.tasks.get(pod.annotations.get(keys.REPLACES, ""))
        # A hold passes no quota, so it must not pay for its owners either.
        free = pod.annotations.get(keys.HOLD) == "true" or (source and source.status in CHARGED)
        group = stand_in_group(pod, charged=not free)
        self._intake.observe(Change(PodGroup, None, group, group))
        return group.key

    def _review_waiting(self, row: int) -> None:
        rooms = self._state.rooms
        rooms.changed |= {room: None for room in rooms.waiting if room.row == row}

    def _announce(self, room: Room) -> None:
        assert room.task.gang
        self._state.woken[room.task.gang] = None
