"""Turns placements into Bindings. A bind succeeds, fails, or is in doubt until a read settles it."""

from dataclasses import dataclass

from pumice.api import keys
from pumice.api.effects import Bind, Chain, Failure, Read, Record, Result
from pumice.api.koordinator.reservation_use import allocation
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.cards import assignment
from pumice.runtime.timers import Timers
from pumice.scheduler.binding.node_lock import LOCKS, NodeLocks
from pumice.scheduler.intake.news import News
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Status, Task

_TRIES_IN_DOUBT = 5
_SLOWEST_RETRY = 10.0


@dataclass(slots=True)
class _Doubt:
    failure: Failure
    tries: int = 0


class Binder:
    def __init__(self, name: str, state: State, news: News) -> None:
        self._name = name
        self._state = state
        self._news = news
        self._doubts: dict[Task, _Doubt] = {}
        self._reads = Timers[Task]()
        self._refusals: dict[Gang, tuple[Blocker, float]] = {}
        self._chains: list[Chain] = []
        self._locks = NodeLocks(state, self._send, self._refused)

    def bind(self, task: Task) -> None:
        rooms = self._state.rooms
        if isinstance(task.pod, StandIn):
            # A Reservation is placed by writing its status.
            self._bound(task)
            rooms.place(rooms.by_uid[task.pod.uid], task.node, self._state.nodes.tasks[task.node], adopt=True)
            return
        first = task.status is not Status.BINDING
        self._state.move(task, Status.BINDING, task.node)
        if first and (ask := task.shape.ask) and self._state.cards.node_lock and ask.sharing in LOCKS:
            node = self._state.nodes.names[task.node]
            self._state.errands.start(self._locks.bind(task, node, LOCKS[ask.sharing]))
        else:
            self._send(task, first)

    def _send(self, task: Task, first: bool = True) -> None:
        pod, node = task.pod, self._state.nodes.names[task.node]
        notes = task.notes.copy() if task.notes else {}
        if room := self._state.rooms.drawn_on(task):
            notes |= allocation(room.reservation)
        elif keys.RESERVATION_ALLOCATED in pod.annotations:
            notes[keys.RESERVATION_ALLOCATED] = ""  # It was copied from another pod.
        if task.shape.ask and task.seat:
            now = self._state.errands.now
            if first and not self._state.cards.intact(task):
                self._refused(task, Failure(Bind(pod, node), 409, "its GPU cards have changed"), now)
                return
            notes |= assignment(task.shape.ask.sharing, task.seat.shares, node, now)
        self._chains.append(Chain(self._name, task, (Bind(pod, node, notes or None), _scheduled(pod, node))))

    def backing_off(self, gang: Gang, now: float) -> Blocker | None:
        """Why a gang whose bind was refused must not try again yet."""
        blocker, _ = self._refusals.get(gang, (None, 0))
        return blocker if blocker and now < (blocker.retry_at or 0) else None

    def forget(self, gang: Gang) -> None:
        self._refusals.pop(gang, None)

    def settle(self, task: Task, result: Result, now: float) -> None:
        failure, doubt = result.failure, self._doubts.get(task)
        if isinstance(result.chain.steps[0], Read):
            self._settle_read(task, result, now)
        elif not failure:
            self._doubts.pop(task, None)
            self._bound(task)
        elif doubt or failure.in_doubt or failure.status in (404, 409):
            self._doubt(task, failure, now)
        else:
            self._refused(task, failure, now)

    def step(self, now: float) -> list[Chain]:
        chains, self._chains = self._chains, []
        return chains + [Chain(self._name, task, (Read(task.pod),)) for task in self._reads.pop_due(now)]

    def due(self) -> float | None:
        return 0 if self._chains else self._reads.next()

    def _doubt(self, task: Task, failure: Failure, now: float) -> None:
        doubt = self._doubts.setdefault(task, _Doubt(failure))
        self._reads.set(task, now + min(0.05 * 2 ** min(doubt.tries, 10), _SLOWEST_RETRY))
        doubt.tries += 1

    def _settle_read(self, task: Task, result: Result, now: float) -> None:
        doubt, found = self._doubts[task], result.found
        if result.failure:
            self._doubt(task, doubt.failure, now)
            return
        alive = isinstance(found, Pod) and found.uid == task.pod.uid
        if isinstance(found, Pod) and alive and (node := found.spec.node_name):
            if doubt.failure.in_doubt:
                self._chains.append(Chain(self._name, None, (_scheduled(found, node),)))
        elif found and alive and not found.terminating and task.status is Status.BINDING:
            if (
                doubt.failure.in_doubt
                and doubt.tries < _TRIES_IN_DOUBT
                and self._state.nodes.objects[task.node]
            ):
                # The first Binding may still land, so the room stays taken and the node stays the same.
                self.bind(task)
                return
            self._refused(task, doubt.failure, now)
        # In the other cases the pod is bound or gone, and the watch will say so.
        del self._doubts[task]

    def _bound(self, task: Task) -> None:
        if task.status is Status.BINDING:
            self._state.move(task, Status.BOUND, task.node)
        if task.gang:
            self._news.gangs[task.gang] = None

    def _refused(self, task: Task, failure: Failure, now: float) -> None:
        if task.status is not Status.BINDING or not (gang := task.gang):
            return
        nodes, row, news = self._state.nodes, task.node, self._news
        message = f'Binding pod "{task.pod.name}" to node "{nodes.names[row]}" failed: {failure.message}'
        if not self.backing_off(gang, now):
            last, delay = self._refusals.get(gang, (None, 0))
            in_a_row = last and now < (last.retry_at or 0) + _SLOWEST_RETRY
            delay = min(2 * delay, _SLOWEST_RETRY) if in_a_row else 1
            self._refusals[gang] = Blocker(Reason.ERROR, message, Never(), retry_at=now + delay), delay
        self._state.move(task, Status.PENDING)
        if gang.count(*STARTED):
            news.lost.append((task, row))
        news.emptied.add(row)
        news.gangs[gang] = news.retry[gang] = None
        news.freed = True


def _scheduled(pod: Pod, node: str) -> Record:
    return Record(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}")
