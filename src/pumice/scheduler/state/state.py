"""The books, and the one operation that keeps them in step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.quotas import ResourceQuota
from pumice.api.meta import Key, Kind
from pumice.api.quantity import Resources, add
from pumice.runtime.errands import Errands
from pumice.runtime.store import Store
from pumice.scheduler.dra.allocations import DeviceAllocations
from pumice.scheduler.load.loads import Loads
from pumice.scheduler.state.cards import Cards
from pumice.scheduler.state.claims import Bid, Claims
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.neighbours import Neighbours
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.rooms import Rooms
from pumice.scheduler.state.shapes import Shapes
from pumice.scheduler.state.storage import Storage
from pumice.scheduler.state.tasks import (
    NOWHERE,
    OCCUPYING,
    PROMISED,
    TRANSITIONS,
    UNBOUND,
    Status,
    Task,
    Transition,
)

if TYPE_CHECKING:
    from pumice.scheduler.eviction.pause import Pause


@runtime_checkable
class TracksTasks(Protocol):
    """A plugin with books of its own. Undoing a move is a move too, so it needs no undo logic."""

    def track(self, task: Task, sign: int) -> None:
        """The task is now (+1), or is about to stop being (-1), on `task.node` with `task.status`."""


@runtime_checkable
class KeepsQuotas(Protocol):
    """The one plugin that shares the cluster out among queues."""

    caps_devices: bool
    """Whether a queue's `capability` covers device classes."""

    def fault(self, queue: QueueState) -> str | None:
        """Why the queue can start no gang."""

    def ignored_guarantees(self, queue: QueueState) -> list[str]:
        """A sentence for each that cannot be met."""

    def reclaimable(self, bid: Bid) -> Resources:
        """How much of what other queues have or claim would have to make way for the bid."""


@dataclass(slots=True)
class Tally:
    """For the metrics alone."""

    preemption_attempts: int = 0
    preemption_victims: int = 0
    """Of the last one."""
    transactions: Counter[str] = field(default_factory=Counter)
    """Evictions planned, by action."""


class State:
    def __init__(self, store: Store, scheduler_names: Sequence[str]) -> None:
        self.store = store
        self.errands = Errands(scheduler_names[0])
        self.budgets = store.index(PodDisruptionBudget, lambda budget: budget.namespace)
        self.resource_quotas = store.index(ResourceQuota, lambda quota: quota.namespace)
        self.scheduler_names = scheduler_names
        self.actions: Sequence[str] = ()
        """The names of the configured ones."""
        self.nominees: dict[Gang, None] = {}
        """Gangs that evictions make room for. Their PIPELINED tasks keep it from one cycle to the next."""
        self.woken: dict[Gang, None] = {}
        """A plugin puts a gang here to have it tried again."""
        self.asking: dict[Gang, None] = {}
        """These await a vote from outside. They are neither tried nor reported until they are woken."""
        self.deallocating: set[object] = set()
        """The extender plugins that are taking allocations back. One may have been replaced by a reload."""
        self.pauses: dict[Pause, None] = {}
        """One for each eviction whose deletions are under way."""
        self.node_selector: frozenset[tuple[str, str]] = frozenset()
        self.priority_classes = True
        self.time_zone: tzinfo = UTC
        self.period = 1.0
        """How soon to ask again about what no watch shows."""
        self.embedded: list[Kind] = []
        """The kinds that a plugin needs whole, in `store.documents`."""
        self.aligns_numa = False
        """Whether a plugin reads Numatopologies."""
        self.nodes = Nodes()
        self.neighbours = Neighbours(store, self.nodes)
        self.cards = Cards(self.nodes)
        self.loads = Loads(self.nodes)
        self.shapes = Shapes()
        self.claims = Claims()
        self.tally = Tally()
        self.rooms = Rooms(self.move, lambda row: node.labels if (node := self.nodes.objects[row]) else {})
        self.storage = Storage(store, self.nodes)
        self.devices = DeviceAllocations(store, self.nodes)
        self.tasks: dict[str, Task] = {}
        """By pod UID."""
        self.gangs: dict[Key, Gang] = {}
        self.queues: dict[str, QueueState] = {}
        self.releasing = 0
        """How many pods are terminating."""
        self.moves = 0
        """Rises whenever a task gets a new status or node."""
        self.shares_epoch = 0
        """Rises when a queue or its demand changes, since fair shares follow from those."""
        self.queues_epoch = 0
        """Rises when a Queue comes, goes or changes its spec."""
        self.quotas: KeepsQuotas | None = None
        self._trackers: list[TracksTasks] = []
        self._binding_trackers: list[TracksTasks] = []

    @property
    def reclaims(self) -> bool:
        return "reclaim" in self.actions or "gangreclaim" in self.actions

    @property
    def evicts(self) -> bool:
        return self.reclaims or "preempt" in self.actions or "gangpreempt" in self.actions

    def fault(self, queue: QueueState) -> str | None:
        return self.quotas.fault(queue) if self.quotas else None

    def queue(self, name: str) -> QueueState:
        return self.queues.get(name) or self.queues.setdefault(name, QueueState(name))

    def drop_if_unused(self, name: str) -> None:
        if (queue := self.queues.get(name)) and not queue.object and not queue.gangs:
            del self.queues[name]

    def admit(self, gang: Gang) -> None:
        gang.admitted = True
        self.claims.stale[gang] = None

    def track_with(self, trackers: list[TracksTasks]) -> None:
        self._trackers = trackers
        self._binding_trackers = [each for each in trackers if getattr(each, "tracks_binding", True)]
        for tasks in self.nodes.tasks:
            for task in tasks:
                for tracker in trackers:
                    tracker.track(task, 1)

    def move(self, task: Task, status: Status, node: int = NOWHERE) -> None:
        """Give a task a new status and node, and bring every total in line."""
        before, shape, room = task.status, task.shape, self.rooms.leaving(task)
        change = TRANSITIONS[before][status]
        same_room = change.stays and task.node == node
        trackers = self._binding_trackers if same_room and change.binds else self._trackers
        if task.node != NOWHERE:
            self._count_on_node(task, -1, same_room, trackers)
        task.status, task.node = status, node
        self.moves += 1
        if task.seat and status is Status.PENDING and task.seat.status in UNBOUND:
            task.seat = None  # Others may have its cards by the time that it is placed again.
        if node != NOWHERE:
            self._count_on_node(task, 1, same_room, trackers)
        self.neighbours.moved(task)
        if shape.claims:
            self.storage.count(task)
        if shape.spec.resource_claims:
            self.devices.moved(task)
        if task.gang and status is not before:
            self._count_in_gang(task, task.gang, before, change)
        if room or (self.rooms.by_uid and node != NOWHERE):
            self.rooms.arrived(task, room)

    def _count_on_node(self, task: Task, sign: int, same_room: bool, trackers: list[TracksTasks]) -> None:
        nodes, row, shape = self.nodes, task.node, task.shape
        if shape.ask:
            self.cards.count(task, shape.ask, sign)
        if sign > 0:
            nodes.tasks[row][task] = None
        else:
            del nodes.tasks[row][task]
        if not same_room:
            self._count_room(task, sign)
        if shape.ask or not same_room:
            nodes.touch(row)
        for tracker in trackers:
            tracker.track(task, sign)

    def _count_room(self, task: Task, sign: int) -> None:
        nodes, row, status = self.nodes, task.node, task.status
        if status in OCCUPYING:
            nodes.used.add(row, task.shape.load, sign)
            if nodes.objects[row]:
                add(nodes.total_used, task.shape.request, sign)
        if status is Status.RELEASING:
            nodes.coming.add(row, task.shape.request, sign)
            self.releasing += sign
        elif status in PROMISED:
            nodes.coming.add(row, task.shape.request, -sign)

    def _count_in_gang(self, task: Task, gang: Gang, before: Status, change: Transition) -> None:
        request, queue = task.shape.request, gang.queue
        if alike := gang.tasks.get(before):
            del alike[task]
            if not alike:
                del gang.tasks[before]
        if task.status is not Status.ABSENT:
            gang.tasks.setdefault(task.status, {})[task] = None
        if change.counted:
            gang.counted[task.role] += change.counted
        if task.sub_group:
            gang.sub_groups.count(task, task.sub_group, before)
        if change.charged:
            add(gang.allocated, request, change.charged)
            add(queue.allocated, request, change.charged)
        if change.unbound:
            add(queue.promised, request, change.unbound)
        if change.demanding:
            add(queue.demand, request, change.demanding)
            self.shares_epoch += 1
        self.claims.stale[gang] = None
