"""Where Reservations let a task go that the node's totals would not, and where they forbid it."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from pumice.api import keys
from pumice.api.koordinator.reservation_use import WISHES, ignores_reservations, needs_reservation, unreadable
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.rooms import Room, StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import NOWHERE, OCCUPYING, Status, Task

if TYPE_CHECKING:
    from pumice.scheduler.placing.placer import Placer


class Access:
    def __init__(self, state: State, placer: "Placer") -> None:
        self._state = state
        self._rooms = state.rooms
        self._placer = placer

    def special(self, task: Task) -> bool:
        """Whether the free room of nodes does not tell where the task fits."""
        pod, rooms = task.pod, self._rooms
        if type(pod) is StandIn:
            return self.reserves(task) and self._room_of(task).reservation.spec.pre_allocation
        may_own = rooms.by_uid and task.stranger_to != (rooms.epoch, pod)
        if may_own and (rooms.open_to(task) or ignores_reservations(pod)):
            return True
        return not pod.annotations.keys().isdisjoint(WISHES) and self.confinement(task) is not None

    def reserves(self, task: Task) -> bool:
        """A plan may try a stand-in whose Reservation does not exist yet."""
        return type(task.pod) is StandIn and task.pod.uid in self._rooms.by_uid

    def kind(self, task: Task) -> Hashable:
        """Equal for tasks that Reservations treat alike, and None if they make no difference."""
        if self.reserves(task):
            room = self._room_of(task)
            own = room.reservation.spec.pre_allocation or self.predecessors(task)
            return task if own else (room.promised, bool(room.reservation.spec.allocate_policy))
        if not self.special(task):
            return None
        return ignores_reservations(task.pod), self.confinement(task), *self._rooms.open_to(task)

    def confinement(self, task: Task) -> str | None:
        """Why the task can go nowhere but where it is entitled to."""
        pod = task.pod
        if isinstance(pod, StandIn):
            required = pod.labels.get(keys.PRE_ALLOCATION_REQUIRED) == "true" and self.reserves(task)
            return "no running owner pod can be pre-allocated" if required else None
        if needs_reservation(pod):
            return unreadable(pod.annotations) or "no reservation(s) meet the pod's reservation affinity"
        return unreadable(pod.annotations) if keys.EXACT_MATCH_RESERVATION in pod.annotations else None

    def entitled(self, task: Task, soon: bool, only: int | None = None) -> Iterator[int]:
        """The nodes that take the task in its own Reservation, or a stand-in over its owners. Best first."""
        if isinstance(task.pod, StandIn):
            for row in self._rows_with_owners(task):
                adopted = self._rooms.adoptable(self._room_of(task), self._state.nodes.tasks[row])
                if only in (None, row) and adopted and self._fits_without(adopted, task, row, soon):
                    yield row
            return
        for room in self._rooms.open_to(task):
            if only not in (None, room.row):
                continue
            # A hold that came later must not keep an owner from what is wholly its own.
            idle = room.idle | {"pods": 1}
            within = all(amount <= idle.get(name, 0) for name, amount in task.shape.request.items())
            later = [hold.task for hold in self._rooms.waiting if within and hold.row == room.row]
            if self._fits_without([room.task, *later], task, room.row, soon):
                task.reservation = room.reservation.uid
                yield room.row

    def borrowed(self, task: Task, soon: bool, only: int | None = None) -> Iterator[int]:
        """The nodes whose idle reserved room takes a pod that ignores Reservations."""
        if not ignores_reservations(task.pod) or isinstance(task.pod, StandIn) or self.confinement(task):
            return
        lenders: dict[int, list[Task]] = {}
        for room in self._rooms.by_uid.values():
            if room.task.status is Status.BOUND and not room.promised:
                lenders.setdefault(room.row, []).append(room.task)
        for row in sorted(lenders):
            if only in (None, row) and self._fits_without(lenders[row], task, row, soon):
                yield row

    def rows(self, task: Task) -> list[int]:
        """All that a confined task could come to be entitled to by waiting."""
        if isinstance(task.pod, StandIn):
            return self._rows_with_owners(task)
        return [room.row for room in self._rooms.by_uid.values() if _kept_for(room, task)]

    def refusals(self, stand_in: Task) -> list[Refusal]:
        room = self._room_of(stand_in)
        others = () if room.promised else (other for other in self._rooms.unlike(room) if not other.promised)
        if not (rows := [other.task.node for other in others if other.task.node != NOWHERE]):
            return []
        nodes = np.zeros(len(self._state.nodes), np.bool_)
        nodes[rows] = True
        return [Refusal("node(s) had a reservation with a conflicting allocatePolicy", nodes, Stage.PORTS)]

    def predecessors(self, stand_in: Task) -> list[Task]:
        """The pods that will be gone when an owner comes, and so are no obstacle to the Reservation."""
        state, shape = self._state, stand_in.shape
        matter = shape.claims or shape.ports or state.neighbours.selections
        if not (matter or self._placer.entangled(stand_in)) or not stand_in.gang:
            return []
        members = stand_in.gang.having(*stand_in.gang.tasks)
        sources = [state.tasks.get(task.pod.annotations.get(keys.REPLACES, "")) for task in members]
        owned_by = self._room_of(stand_in).reservation.owned_by
        sources += [
            user
            for use in shape.claims
            if (claim := state.storage.claims.get(use.key)) and "ReadWriteOncePod" in claim.spec.access_modes
            for user in state.storage.users.get(use.key, ())
            if user.pod.spec.node_name and owned_by(user.pod)
        ]
        return [task for task in dict.fromkeys(sources) if task and task.status in OCCUPYING]

    @contextmanager
    def without(self, tasks: Iterable[Task]) -> Iterator[None]:
        positions = [(task, task.status, task.node) for task in tasks]
        for task, _, _ in positions:
            self._state.move(task, Status.PENDING)
        try:
            yield
        finally:
            for position in reversed(positions):
                self._state.move(*position)

    def _fits_without(self, others: list[Task], task: Task, row: int, soon: bool) -> bool:
        with self.without(others):
            return bool(self._state.nodes.present[row]) and self._placer.has_room(task, row, soon)

    def _rows_with_owners(self, stand_in: Task) -> list[int]:
        reservation = self._room_of(stand_in).reservation
        tasks = self._state.tasks.values() if reservation.spec.pre_allocation else ()
        return sorted(
            {task.node for task in tasks if task.node != NOWHERE and reservation.owned_by(task.pod)}
        )

    def _room_of(self, stand_in: Task) -> Room:
        return self._rooms.by_uid[stand_in.pod.uid]


def _kept_for(room: Room, task: Task) -> bool:
    return room.row != NOWHERE and not room.taken and room.reservation.owned_by(task.pod)
