"""The one ledger of reserved room. A stand-in holds what is idle, and shrinks as owners land on its node."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pumice.api import keys
from pumice.api.koordinator.reservation import Owner, Reservation
from pumice.api.koordinator.reservation_use import (
    allocated_uid,
    holds,
    ignores_reservations,
    order_of,
    restricted_to,
    usable_by,
)
from pumice.api.kubernetes.pod import Pod
from pumice.api.quantity import Resources, add
from pumice.api.volcano.scheduling import PodGroup
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import COUNTED, NOWHERE, STARTED, Status, Task

if TYPE_CHECKING:
    from pumice.scheduler.state.gangs import Gang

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
    source_queue: str = ""
    """That of the pod whose replacement it awaits."""
    expected: dict["Gang", Resources] = field(default_factory=dict)
    """What gangs were admitted net of."""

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
        return self.reservation.spec.allocate_once and self.used_up

    @property
    def migrates(self) -> bool:
        return keys.REPLACES in self.reservation.annotations

    @property
    def promised(self) -> bool:
        """Pods are evicted on the promise of this room."""
        return self.migrates or holds(self.reservation)

    def vouches_for(self, pod: Pod) -> bool:
        """Anyone can annotate a pod as a consumer. A true one is an owner, or was one when it was listed."""
        listed = self.reservation.status.current_owners
        return self.reservation.owned_by(pod) or any(owner.uid == pod.uid for owner in listed)

    def pays_for(self, gang: "Gang | None") -> bool:
        """Whether what the gang draws on it has been charged already."""
        if not gang or not self.task.gang or self.task.gang.queue.name == UNCHARGED:
            return False
        return self.task.gang.queue is gang.queue or self.migrates

    def holds_all_of(self, request: Resources, idle: Resources) -> bool:
        restricted = restricted_to(self.reservation, self.reserved)
        if self.reserved and not idle.keys() & request.keys():
            return False
        return all(request.get(name, 0) <= idle.get(name, 0) for name in restricted)


class Rooms:
    def __init__(
        self, move: Callable[[Task, Status, int], None], labels_of: Callable[[int], dict[str, str]]
    ) -> None:
        self.by_uid: dict[str, Room] = {}
        self.changed: dict[Room, None] = {}
        """These have a bound consumer more or less."""
        self.waiting: dict[Room, None] = {}
        """Holds that are on their nodes and not yet Available."""
        self.epoch = 0
        """Rises when a pod may have come to own a Reservation."""
        self._move = move
        self._labels_of = labels_of
        self._by_anchor: dict[Hashable, dict[Room, None]] = {}
        self._drawing: dict[Task, Room] = {}
        self._by_policy: dict[bool, dict[Room, None]] = {False: {}, True: {}}

    def add(self, room: Room) -> None:
        self.by_uid[room.reservation.uid] = room
        self.epoch += 1
        self._by_policy[bool(room.reservation.spec.allocate_policy)][room] = None
        for owner in room.reservation.spec.owners:
            self._by_anchor.setdefault(_anchor(owner), {})[room] = None

    def remove(self, room: Room) -> None:
        del self.by_uid[room.reservation.uid]
        del self._by_policy[bool(room.reservation.spec.allocate_policy)][room]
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
        index = self._by_anchor
        if not index or ignores_reservations(task.pod) or type(task.pod) is StandIn:
            return []
        if index.keys().isdisjoint(anchors := _anchors(task.pod)):
            task.stranger_to = self.epoch, task.pod
            return []
        rooms = {room: None for anchor in anchors for room in index.get(anchor, ())}
        return sorted(
            (room for room in rooms if self._admits(room, task)), key=lambda room: _rank(room, task)
        )

    def unlike(self, room: Room) -> Iterable[Room]:
        """Those that it cannot share a node with: the empty policy keeps apart from the other two."""
        return self._by_policy[not room.reservation.spec.allocate_policy]

    def adoptable(self, room: Room, neighbours: Iterable[Task]) -> list[Task]:
        """Those of one node's pods that a `preAllocation` Reservation would take as its consumers."""
        reservation, idle = room.reservation, room.reserved
        if not reservation.spec.pre_allocation:
            return []
        owners = [
            task
            for task in neighbours
            if task.pod.spec.node_name and task.status in STARTED and task not in self._drawing
            if reservation.owned_by(task.pod)
        ]
        # A crash may have come between marking a pod and storing the placement.
        owners.sort(key=lambda task: (allocated_uid(task.pod) != reservation.uid, task.pod.key))
        adopted: list[Task] = []
        for task in owners:
            wanted = not adopted or reservation.spec.pre_allocation_policy.enable_multiple
            if wanted and room.holds_all_of(task.shape.request, idle):
                adopted.append(task)
                add(idle, task.shape.request, -1)
        return adopted

    def place(self, room: Room, row: int, neighbours: Iterable[Task], adopt: bool = False) -> None:
        """Put it on a node. Its consumers may have been seen first."""
        neighbours = [task for task in neighbours if task.status in STARTED or task.pod.spec.node_name]
        for task in self.adoptable(room, neighbours) if adopt else ():
            task.reservation = room.reservation.uid
        room.row = row
        self.resize(room)
        for task in neighbours:
            if task not in self._drawing:
                self.arrived(task, None)

    def leaving(self, task: Task) -> Room | None:
        """Call before a task moves."""
        if room := self._drawing.pop(task, None):
            del room.consumers[task]
        return room

    def arrived(self, task: Task, before: Room | None) -> None:
        """Call after a task has moved. Undoing a move is a move too, so this needs no undo logic."""
        unmarked = not (before or task.reservation or task.pod.spec.node_name)
        if unmarked and task.stranger_to == (self.epoch, task.pod):
            return
        room = None if task.node == NOWHERE or task.status is Status.VACANT else self._room_for(task)
        if room:
            self._drawing[task] = room
            room.consumers[task] = None
            room.used_up |= bool(task.pod.spec.node_name)
        elif not before:
            return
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
        # Until a consumer is bound the rest stays reserved, for its bind may fail.
        request = room.idle | {"pods": 1}
        spent = room.taken or (room.reservation.spec.allocate_once and room.consumers and len(request) == 1)
        position = (Status.SUCCEEDED, NOWHERE) if spent else (Status.BOUND, room.row)
        if (task.status, task.node) != position or (not spent and task.shape.request != request):
            self._move(task, Status.ABSENT, NOWHERE)
            task.shape = (
                replace(whole, request=request, load=request, without_terms=None) if room.consumers else whole
            )
            self._move(task, *position)

    def _room_for(self, task: Task) -> Room | None:
        if isinstance(task.pod, StandIn):
            return None
        if task.pod.spec.node_name or task.status in STARTED:
            named = allocated_uid(task.pod) if task.pod.spec.node_name else ""
            room = self.by_uid.get(named)
            if not (room and room.vouches_for(task.pod)):
                room = self.by_uid.get(task.reservation)
            return room if room and room.row == task.node else None
        # A task in no gang only keeps a held gang's place.
        here = [room for room in self.open_to(task) if room.row == task.node] if task.gang else []
        room = min(here, key=lambda room: room.reservation.uid != task.reservation) if here else None
        task.reservation = room.reservation.uid if room else ""
        return room

    def _admits(self, room: Room, task: Task) -> bool:
        reservation, request = room.reservation, task.shape.request
        # Until the placement is stored, a crash would forget it and leave the consumer's record dangling.
        if reservation.phase != "Available" or room.row == NOWHERE or room.taken:
            return False
        if reservation.spec.allocate_once and not all(_together(task, other) for other in room.consumers):
            return False
        if not reservation.owned_by(task.pod) or not room.holds_all_of(request, room.idle):
            return False
        return usable_by(reservation, task.pod, request, room.reserved, self._labels_of(room.row))


def _together(task: Task, other: Task) -> bool:
    """A gang's minimum is one consumer, or a gang could be kept out by the rest of its own Reservation."""
    gang = task.gang
    if not gang or other.gang is not gang or other.status in STARTED:
        return False
    return gang.counted.total() - (task.status in COUNTED) < gang.min_member


def _rank(room: Room, task: Task) -> tuple[float, float, str]:
    """The lowest order, and then the one that is left fullest."""
    idle, request = room.idle, task.shape.request
    left = sum(max(idle.get(name, 0) - request.get(name, 0), 0) / n for name, n in room.reserved.items())
    return order_of(room.reservation), left / max(len(room.reserved), 1), room.reservation.name


def _anchor(owner: Owner) -> Hashable:
    """Something that every pod has which the entry matches, so that a pod is tested against few entries."""
    if owner.object and owner.object.name:
        return owner.object.name
    if owner.controller and owner.controller.uid:
        return owner.controller.uid
    if owner.label_selector and owner.label_selector.match_labels:
        return min(owner.label_selector.match_labels.items())
    return _ANYONE


def _anchors(pod: Pod) -> tuple[Hashable, ...]:
    metadata = pod.metadata
    anchors = _ANYONE, metadata.name, *metadata.labels.items()
    owners = metadata.owner_references
    return (*anchors, *[owner.uid for owner in owners]) if owners else anchors
