"""The one ledger of reserved room. A stand-in holds what is idle, and shrinks as owners land on its node."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

from pumice.api.pod import Pod
from pumice.api.quantity import Resources
from pumice.api.reservation import Owner, Reservation
from pumice.api.reservation_use import allocated_uid, order_of, restricted_to, usable_by
from pumice.api.scheduling import PodGroup
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import NOWHERE, STARTED, Status, Task

UNCHARGED = "Uncharged"
"""The queue of room that is not charged yet. No real one has a capital letter."""
_ANYONE = ()


class StandIn(Pod, frozen=True):
    """Takes a Reservation's place on the books. There is no such pod, so nothing is written to it."""


class StandInGroup(PodGroup, frozen=True):
    priority: int = 0


@dataclass(slots=True, eq=False)
class Room:
    reservation: Reservation
    task: Task
    whole: Shape
    row: int = NOWHERE
    consumers: dict[Task, None] = field(default_factory=dict)
    used_up: bool = False
    """An `allocateOnce` Reservation has had a bound consumer, which may be gone by now."""

    @property
    def allocated(self) -> Resources:
        """What its consumers request, of the resources that it reserves."""
        amounts = {
            name: sum(task.shape.request.get(name, 0) for task in self.consumers) for name in self.reserved
        }
        return {name: amount for name, amount in amounts.items() if amount}

    @property
    def reserved(self) -> Resources:
        return {name: amount for name, amount in self.whole.request.items() if name != "pods"}

    @property
    def idle(self) -> Resources:
        if self.taken:
            return {}
        allocated = self.allocated
        return {name: left for name, n in self.reserved.items() if (left := n - allocated.get(name, 0)) > 0}

    @property
    def taken(self) -> bool:
        return self.reservation.spec.allocate_once and (self.used_up or bool(self.consumers))


class Rooms:
    def __init__(
        self, move: Callable[[Task, Status, int], None], labels_of: Callable[[int], dict[str, str]]
    ) -> None:
        self.by_uid: dict[str, Room] = {}
        self.changed: dict[Room, None] = {}
        """These have a bound consumer more or less."""
        self.waiting: dict[Room, None] = {}
        """Holds that are on their nodes and not yet Available."""
        self._move = move
        self._labels_of = labels_of
        self._by_anchor: dict[Hashable, dict[Room, None]] = {}
        self._drawing: dict[Task, Room] = {}
        self._preferred: dict[Task, Room] = {}

    def add(self, room: Room) -> None:
        self.by_uid[room.reservation.uid] = room
        for owner in room.reservation.spec.owners:
            self._by_anchor.setdefault(_anchor(owner), {})[room] = None

    def remove(self, room: Room) -> None:
        del self.by_uid[room.reservation.uid]
        self.waiting.pop(room, None)
        for anchor in {_anchor(owner) for owner in room.reservation.spec.owners}:
            del self._by_anchor[anchor][room]
            if not self._by_anchor[anchor]:
                del self._by_anchor[anchor]

    def forget_consumers(self, room: Room) -> None:
        for task in room.consumers:
            del self._drawing[task]
        room.consumers.clear()

    def drawn_on(self, task: Task) -> Room | None:
        return self._drawing.get(task)

    def open_to(self, task: Task) -> list[Room]:
        """The Reservations that the pod may draw on, best first."""
        if not self._by_anchor or isinstance(task.pod, StandIn):
            return []
        rooms = {room: None for anchor in _anchors(task.pod) for room in self._by_anchor.get(anchor, ())}
        return sorted(
            (room for room in rooms if self._admits(room, task)), key=lambda room: _rank(room, task)
        )

    def prefer(self, task: Task, room: Room) -> None:
        """Of several on the node that the task is about to be given, it is to draw on this one."""
        self._preferred = {task: room}

    def leaving(self, task: Task) -> Room | None:
        """Call before a task moves."""
        if room := self._drawing.pop(task, None):
            del room.consumers[task]
        return room

    def arrived(self, task: Task, before: Room | None) -> None:
        """Call after a task has moved. Undoing a move is a move too, so this needs no undo logic."""
        room = (
            self._room_for(task, before)
            if task.node != NOWHERE and task.status is not Status.VACANT
            else None
        )
        if room:
            self._drawing[task] = room
            room.consumers[task] = None
            room.used_up |= bool(task.pod.spec.node_name)
        for affected in {before: None, room: None}:
            if affected:
                self.resize(affected)
                if task.pod.spec.node_name:
                    self.changed[affected] = None

    def resize(self, room: Room) -> None:
        """Have the stand-in of a placed Reservation hold exactly what is idle."""
        task, whole = room.task, room.whole
        if room.row == NOWHERE:
            return
        request = room.idle | {"pods": 1}
        position = (Status.SUCCEEDED, NOWHERE) if room.taken else (Status.BOUND, room.row)
        if (task.status, task.node) != position or (not room.taken and task.shape.request != request):
            self._move(task, Status.ABSENT, NOWHERE)
            task.shape = (
                replace(whole, request=request, load=request, without_terms=None) if room.consumers else whole
            )
            self._move(task, *position)

    def _room_for(self, task: Task, before: Room | None) -> Room | None:
        if isinstance(task.pod, StandIn):
            return None
        if task.pod.spec.node_name:
            room = self.by_uid.get(allocated_uid(task.pod))
            return room if room and room.row == task.node else None
        if before and before.row == task.node and task.status in STARTED:
            return before  # Its Binding names this one.
        here = [room for room in self.open_to(task) if room.row == task.node]
        return preferred if (preferred := self._preferred.get(task)) in here else next(iter(here), None)

    def _admits(self, room: Room, task: Task) -> bool:
        reservation, request = room.reservation, task.shape.request
        # Until the placement is stored, a crash would forget it and leave the consumer's record dangling.
        if reservation.phase != "Available" or room.row == NOWHERE or room.taken:
            return False
        if not reservation.owned_by(task.pod):
            return False
        idle = room.idle
        if room.reserved and not idle.keys() & request.keys():
            return False
        if any(
            request.get(name, 0) > idle.get(name, 0) for name in restricted_to(reservation, room.reserved)
        ):
            return False
        return usable_by(reservation, task.pod, request, room.reserved, self._labels_of(room.row))


def _rank(room: Room, task: Task) -> tuple[float, float, str]:
    """The lowest order, and then the one that is left fullest."""
    idle, request = room.idle, task.shape.request
    left = sum(max(idle.get(name, 0) - request.get(name, 0), 0) / n for name, n in room.reserved.items())
    return order_of(room.reservation), left / max(len(room.reserved), 1), room.reservation.name


def _anchor(owner: Owner) -> Hashable:
    """Something that every pod has which the entry matches, so that a pod is tested against few entries."""
    if owner.object and owner.object.name:
        return "name", owner.object.name
    if owner.controller and owner.controller.uid:
        return "owner", owner.controller.uid
    if owner.label_selector and owner.label_selector.match_labels:
        return "label", *min(owner.label_selector.match_labels.items())
    return _ANYONE


def _anchors(pod: Pod) -> Iterator[Hashable]:
    yield _ANYONE
    yield "name", pod.name
    yield from (("owner", owner.uid) for owner in pod.metadata.owner_references)
    yield from (("label", *label) for label in pod.labels.items())
