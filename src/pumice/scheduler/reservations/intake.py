"""Brings the ledger of reserved room in line with the Reservations that the watch shows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pumice.api import keys
from pumice.api.koordinator.reservation import Reservation
from pumice.api.koordinator.reservation_use import WISHES, allocated_uid, holds, number
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.quantity import parse_resources
from pumice.api.volcano.scheduling import PodGroup
from pumice.runtime.store import Change
from pumice.scheduler.intake import Intake
from pumice.scheduler.reservations.stand_ins import gang_name, pinned_to, stand_in, stand_in_group
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.rooms import UNCHARGED, Room, StandIn
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import CHARGED, NOWHERE, Status, Task
from pumice.scheduler.waiting.unsupported import unsupported_in_pod


class ReservationIntake:
    def __init__(self, state: State, intake: Intake) -> None:
        self._state = state
        self._rooms = state.rooms
        self._intake = intake
        self._replacing = state.store.index(Reservation, lambda found: found.annotations.get(keys.REPLACES))
        self._holds = state.store.index(Reservation, lambda found: holds(found) or None)
        self._members = state.store.index(Reservation, gang_name)
        self._consumers = state.store.index(Pod, lambda pod: _drawn_on(pod) or None)

    def observe(self, change: Change[Any]) -> None:
        """Call it after the scheduler's own intake."""
        if change.kind is Pod:
            self._pod(change.old, change.latest)
        elif change.kind is Reservation:
            self._put(change.latest, gone=change.new is None)
            for name in dict.fromkeys(gang_name(each) for each in (change.old, change.new) if each):
                if name:
                    self._put_shared_group(name)
        elif change.kind is Node and change.new:
            self._review_waiting(self._state.nodes.row(change.new.name))
            for reservation in () if change.old else self._holds[True].values():
                if (room := self._rooms.by_uid.get(reservation.uid)) and room.row == NOWHERE:
                    self._put(reservation, gone=False)

    def _pod(self, old: Pod | None, pod: Pod) -> None:
        state, rooms = self._state, self._rooms
        task = state.tasks.get(pod.uid)
        waits = old and task and task.status is Status.PENDING
        if waits and old and any(old.annotations.get(key) != pod.annotations.get(key) for key in WISHES):
            self._wake(task)
        if not rooms.by_uid:
            return
        if room := rooms.by_uid.get(_drawn_on(pod)):
            # Its own Binding moves no task, and it may have ended before it was seen.
            was_taken = room.taken
            placed_there = bool(task and task.reservation == room.reservation.uid)
            genuine = placed_there or room.vouches_for(pod)
            room.used_up |= genuine and self._node_of(room) == pod.spec.node_name
            if task:
                rooms.arrived(task, rooms.leaving(task))
            rooms.resize(room)
            rooms.changed[room] = None
            self._intake.news.freed |= room.taken != was_taken
        if rooms.waiting and (row := state.nodes.row_of.get(pod.spec.node_name)) is not None:
            self._review_waiting(row)
        for reservation in self._replacing[pod.uid].values():
            if room := rooms.by_uid.get(reservation.uid):
                self._put_group(room)

    def _put(self, reservation: Reservation, gone: bool) -> None:
        state, rooms = self._state, self._rooms
        pod = None if gone or reservation.finished else self._stand_in(reservation)
        room = rooms.by_uid.get(reservation.uid)
        before = room.reservation if room else None
        if room and not (pod and self._unchanged(room, reservation, pod)):
            self._remove(room)
            room = None
        if not pod:
            return
        if room:
            rooms.remove(room)
            room.reservation = reservation
        else:
            shape = self._shape(reservation, pod)
            room = Room(reservation, Task(pod, shape, None), shape)
        rooms.add(room)
        self._join(room, self._put_group(room))
        node = reservation.status.node_name
        if not node and holds(reservation) and pinned_to(reservation) in state.store[Node]:
            node = pinned_to(reservation)
        if node and room.row == NOWHERE:
            row = state.nodes.row(node)
            marked = self._consumers[reservation.uid].values()
            room.used_up = any(each.spec.node_name == node and room.vouches_for(each) for each in marked)
            rooms.place(room, row, state.nodes.tasks[row])
        elif room.task.status is Status.ABSENT:
            blocked = room.whole.problem or unsupported_in_pod(room.whole)
            state.move(room.task, Status.BLOCKED if blocked else Status.PENDING)
        rooms.resize(room)
        if holds(reservation) and room.row != NOWHERE and reservation.phase != "Available":
            rooms.waiting[room] = None
        self._wake(room.task)
        if reservation.phase == "Available" and (not before or _offer(before) != _offer(reservation)):
            # Room that owners may now use is not among what their wake conditions count.
            self._intake.news.everything = True

    def _stand_in(self, reservation: Reservation) -> StandIn | None:
        try:
            pod = stand_in(reservation)
        except ValueError:
            return None
        placed = bool(reservation.status.node_name)
        served = pod.spec.scheduler_name in self._state.scheduler_names
        return pod if placed or (served and not reservation.terminating) else None

    def _shape(self, reservation: Reservation, pod: StandIn) -> Shape:
        """Once it is placed, an edit of the template cannot take more room than was found."""
        shape = self._state.shapes.of(pod)
        if shape.ask:
            shape = replace(shape, problem="A Reservation cannot hold shared GPU cards.", without_terms=None)
        if reservation.status.node_name and reservation.status.allocatable:
            with suppress(ValueError):
                granted = {
                    name: n for name, n in parse_resources(reservation.status.allocatable).items() if n
                }
                if (request := granted | {"pods": 1}) != shape.request:
                    return replace(shape, request=request, load=request, without_terms=None)
        return shape

    def _node_of(self, room: Room) -> str | None:
        return None if room.row == NOWHERE else self._state.nodes.names[room.row]

    def _unchanged(self, room: Room, reservation: Reservation, pod: StandIn) -> bool:
        old, node = room.task.pod, reservation.status.node_name
        same_node = self._node_of(room) == node if node else not room.reservation.status.node_name
        return same_node and (old.spec, old.labels, old.annotations) == (
            pod.spec,
            pod.labels,
            pod.annotations,
        )

    def _remove(self, room: Room) -> None:
        news = self._intake.news
        self._rooms.remove(room)
        self._rooms.forget_consumers(room)
        self._state.move(room.task, Status.ABSENT)
        self._leave(room.task)
        news.freed = True
        if room.row != NOWHERE:
            news.emptied.add(room.row)
            self._review_waiting(room.row)

    def _join(self, room: Room, gang: Gang) -> None:
        task = room.task
        if task.gang is not gang:
            position = task.status, task.node
            self._state.move(task, Status.ABSENT)
            self._leave(task)
            task.gang = gang
            self._state.move(task, *position)

    def _leave(self, task: Task) -> None:
        self._wake(task)
        if (gang := task.gang) and not gang.tasks and gang.group:
            self._intake.observe(Change(PodGroup, gang.group, None, gang.group))

    def _put_group(self, room: Room) -> Gang:
        """Once its placement is stored a member stands alone, to be charged, used and ended by itself."""
        name = None if room.reservation.status.node_name else gang_name(room.reservation)
        if name and (gang := self._put_shared_group(name)):
            return gang
        return self._observe_group(room.reservation.name, room, 1, self._queue(room))

    def _put_shared_group(self, name: str) -> Gang | None:
        members = self._members[name].values()
        unplaced = [member for member in members if not member.status.node_name]
        if not (rooms := [room for member in unplaced if (room := self._rooms.by_uid.get(member.uid))]):
            return None
        rooms.sort(key=lambda room: room.reservation.name)
        size = max(number(room.task.pod.annotations, keys.GANG_MIN_AVAILABLE) or 1 for room in rooms)
        queue = next((queue for queue in map(self._queue, rooms) if queue != UNCHARGED), UNCHARGED)
        return self._observe_group(
            f"gang:{name}", rooms[0], max(size - len(members) + len(unplaced), 1), queue
        )

    def _observe_group(self, name: str, room: Room, min_member: int, queue: str) -> Gang:
        group = stand_in_group(name, room.task.pod, min_member, queue)
        self._intake.observe(Change(PodGroup, None, group, group))
        return self._state.gangs[group.key]

    def _queue(self, room: Room) -> str:
        """A migration is charged once: to the pod while that runs, and then to the room that awaits it."""
        annotations = room.task.pod.annotations
        source = self._state.tasks.get(annotations.get(keys.REPLACES, ""))
        if source and source.gang:
            room.source_queue = source.gang.queue.name
        # A hold passes no quota, so it must not pay for its owners either.
        if holds(room.reservation) or (source and source.status in CHARGED):
            return UNCHARGED
        return room.source_queue or annotations.get(keys.QUEUE_ANNOTATION) or keys.DEFAULT_QUEUE

    def _review_waiting(self, row: int) -> None:
        self._rooms.changed |= {room: None for room in self._rooms.waiting if room.row == row}

    def _wake(self, task: Task | None) -> None:
        if task and task.gang:
            self._state.woken[task.gang] = None


def _drawn_on(pod: Pod) -> str:
    return allocated_uid(pod) if keys.RESERVATION_ALLOCATED in pod.annotations and pod.spec.node_name else ""


def _offer(reservation: Reservation) -> tuple[object, ...]:
    return reservation.phase, reservation.spec, reservation.labels, reservation.annotations
