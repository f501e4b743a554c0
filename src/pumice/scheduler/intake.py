"""Brings the books in line with what the watches show."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from pumice.api import keys
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from pumice.api.meta import Key, key_of
from pumice.api.quantity import Resources, parse_resources
from pumice.api.volcano.cards import Sharing
from pumice.api.volcano.numa import Numatopology
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue, SubGroupPolicy
from pumice.api.volcano.topology import HyperNode
from pumice.runtime.store import Change
from pumice.scheduler.binding.late_binds import take_back
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.rooms import StandIn, StandInGroup
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.sub_groups import SubGroups
from pumice.scheduler.state.tasks import NOWHERE, PROMISED, STARTED, Status, Task
from pumice.scheduler.waiting.unsupported import unsupported_in_pod

_PHASES = {"Running": Status.RUNNING, "Succeeded": Status.SUCCEEDED, "Failed": Status.FAILED}
_ON_A_NODE = STARTED | {Status.RELEASING}
_UNBOUND = (Status.PLACED, Status.PIPELINED)


@dataclass(slots=True)
class News:
    """What has changed since the last cycle."""

    gangs: dict[Gang, None] = field(default_factory=dict)
    """These have something new to report."""
    retry: dict[Gang, None] = field(default_factory=dict)
    """These have changed in a way that may let them be placed."""
    lost: list[tuple[Task, int]] = field(default_factory=list)
    """Members that their gang lost, with the nodes that they were on."""
    emptied: set[int] = field(default_factory=set)
    """Rows of nodes that a pod has left."""
    queues: set[str] = field(default_factory=set)
    freed: bool = False
    arrived: bool = False
    everything: bool = False
    """Something changed that may help any gang."""


class Intake:
    kinds = (
        Node,
        HyperNode,
        Numatopology,
        Namespace,
        PriorityClass,
        Queue,
        StorageClass,
        CSIDriver,
        CSINode,
        CSIStorageCapacity,
        PersistentVolume,
        PersistentVolumeClaim,
        PodGroup,
        Pod,
    )

    def __init__(self, state: State, scheduler_names: Collection[str]) -> None:
        self._state = state
        self._names = scheduler_names
        self.news = News()

    def observe(self, change: Change[Any]) -> None:
        match change.latest:
            case Pod() as pod:
                self._pod(pod, gone=change.new is None)
            case PodGroup() as group:
                self._group(group.key, change.new)
            case Node() as node:
                self._node(node.name, change.new)
            case Queue() as queue:
                self._queue(queue.name, change.new)
            case Namespace() as namespace:
                self._namespace(namespace.name)
                if not (change.old and change.new and change.old.labels == change.new.labels):
                    self.news.everything |= self._state.neighbours.relabel(namespace.name)
            case PersistentVolumeClaim() as claim:
                self._claims([claim.key])
            case PersistentVolume() as volume:
                self._claims(self._state.storage.claims_of_volume[volume.name])
                self._claims(v.claim_key for v in (change.old, change.new) if v and v.claim_key)
                if volume.free or (change.old and change.old.free):
                    self._supply()
            case CSIDriver() | CSIStorageCapacity():
                self._supply()
            case StorageClass():
                self._supply()
                self._claims(self._state.storage.users)
            case CSINode() if not (change.old and change.new and change.old.spec == change.new.spec):
                self._state.storage.limits_epoch += 1
                self.news.everything = True
            case HyperNode() if not (change.old and change.new and change.old.spec == change.new.spec):
                self._state.nodes.rewire()
                self.news.everything = True
            case Numatopology() as topology if topology.name in self._state.nodes.row_of:
                self._state.nodes.touch(self._state.nodes.row(topology.name))
                self.news.freed = True
            case PriorityClass():
                for gang in self._state.gangs.values():
                    gang.priority = self._priority(gang.group)
                    self._state.claims.stale[gang] = None
                self.news.everything = True

    def tell_apart_by(self, site_keys: list[str]) -> None:
        """Give the pods that await a node the shapes that these labels and annotations call for."""
        if site_keys != self._state.shapes.site_keys:
            self._state.shapes.site_keys = site_keys
            for task in [task for task in self._state.tasks.values() if not task.pod.spec.node_name]:
                self._pod(task.pod, gone=False)

    def share_cards(self, sharing: Sharing | None) -> None:
        """Let the pods that share cards in this way be placed, and no others that share cards."""
        if sharing is not self._state.shapes.sharing:
            self._state.shapes.sharing = sharing
            for task in [task for task in self._state.tasks.values() if task.shape.ask]:
                self._pod(task.pod, gone=False)

    def _pod(self, pod: Pod, gone: bool) -> None:
        state = self._state
        task = state.tasks.get(pod.uid)
        bound = bool(pod.spec.node_name)
        if gone or not (bound or (pod.spec.scheduler_name in self._names and not pod.terminating)):
            if task:
                task.pod = pod
                self._move(task, Status.ABSENT, NOWHERE, ended=pod.status.phase == "Succeeded")
                del state.tasks[pod.uid]
            return
        shape, gang = state.shapes.of(pod), self._gang_of(pod)
        role = pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, "")
        status, node = self._position(pod, shape, gang, task)
        if not task:
            task = state.tasks[pod.uid] = Task(pod, shape, gang, role)
        elif (task.shape, task.gang, task.role, task.pod.labels) != (shape, gang, role, pod.labels):
            # Every total that counted the old pod must let go of it first.
            self._move(task, Status.ABSENT, NOWHERE, ended=True)
            task.shape, task.gang, task.role = shape, gang, role
        if task.status is Status.ABSENT:
            task.sub_group = gang.sub_groups.key_for(pod.labels) if gang else None
        earlier, task.pod = task.pod, pod
        misbooked = task.seat and state.cards.misbooked(task)
        if (task.status, task.node) != (status, node) or misbooked:
            unexpected = task.status not in STARTED or task.node != node or misbooked
            self._move(task, status, node, ended=status is Status.SUCCEEDED)
            if task.seat and unexpected and not earlier.spec.node_name and state.cards.overbooked(task):
                state.errands.start(take_back(task, state))

    def _position(self, pod: Pod, shape: Shape, gang: Gang | None, task: Task | None) -> tuple[Status, int]:
        if pod.finished:
            return _PHASES[pod.status.phase], NOWHERE
        if pod.spec.node_name:
            # A victim counts as leaving from the moment that it is chosen.
            leaving = pod.terminating or (task and task.status is Status.RELEASING)
            status = Status.RELEASING if leaving else _PHASES.get(pod.status.phase, Status.BOUND)
            return status, self._state.nodes.row(pod.spec.node_name)
        planned = task and task.status in _UNBOUND and task.gang is gang
        # An extender may label a placed pod, and its yes is for that very node.
        if task and planned and task.shape is not shape:
            planned = task.status is Status.PLACED and task.pod.spec == pod.spec
        planned = planned and task and self._state.neighbours.reads_alike(task.pod, pod)
        if task and (planned or task.status in STARTED):
            return task.status, task.node  # The watch is behind the scheduler.
        blocked = pod.spec.scheduling_gates or shape.problem or unsupported_in_pod(shape)
        return Status.BLOCKED if blocked else Status.PENDING, NOWHERE

    def _move(self, task: Task, status: Status, node: int, ended: bool) -> None:
        news, before, left = self.news, task.status, task.node
        self._state.move(task, status, node)
        progressed = before in STARTED and status in STARTED and left == node
        if not progressed:
            news.freed |= before is not Status.ABSENT
            news.arrived |= node != NOWHERE
            nodes = self._state.nodes
            if left in nodes.excess:
                self._review_excess(left)
            if node != NOWHERE and any(
                nodes.used[name][node] > nodes.allocatable[name][node] for name in task.shape.request
            ):
                self._review_excess(node)
        if left not in (NOWHERE, node):
            news.emptied.add(left)
        if gang := task.gang:
            news.gangs[gang] = None
            if not progressed:
                news.retry[gang] = None
            if before in STARTED and status not in STARTED and not ended:
                news.lost.append((task, left))

    def _review_excess(self, row: int) -> None:
        """A node may shrink below its pods, and a pod may name a node that has no room."""
        nodes = self._state.nodes
        tasks = nodes.tasks[row] if nodes.objects[row] else {}
        bound = (t for t in tasks if t.status in _ON_A_NODE and not isinstance(t.pod, StandIn))
        over = {name: n - int(nodes.allocatable[name][row]) for name, n in total_request(bound).items()}
        self.news.everything |= nodes.note_excess(row, {name: n for name, n in over.items() if n > 0})

    def _claims(self, claims: Iterable[Key]) -> None:
        """These claims changed, or their volumes or classes did."""
        storage = self._state.storage
        for task in storage.users_of(claims):
            storage.epoch += 1
            storage.count(task)
            if task.gang and task.status in (Status.BLOCKED, Status.PENDING, Status.PIPELINED):
                self.news.gangs[task.gang] = self.news.retry[task.gang] = None

    def _supply(self) -> None:
        """What unbound claims can be given has changed."""
        storage = self._state.storage
        storage.supply_epoch += 1
        storage.epoch += 1
        self.news.freed |= bool(storage.users)

    def _gang_of(self, pod: Pod) -> Gang | None:
        if name := pod.annotations.get(keys.GROUP_NAME):
            return self._gang(key_of(pod.namespace, name))
        # A pod that still awaits its PodGroup gets a nameless gang, so that it can be told so.
        return None if pod.spec.node_name else self._gang(f"{pod.uid}/")

    def _gang(self, key: Key) -> Gang:
        if (gang := self._state.gangs.get(key)) is None:
            gang = self._state.gangs[key] = Gang(key, self._state.queue(""))
            gang.queue.gangs[key] = gang
        return gang

    def _group(self, key: Key, group: PodGroup | None) -> None:
        gang = self._gang(key)
        old, gang.group = gang.group, group
        self.news.gangs[gang] = None
        if old and group and (old.spec, old.terminating) == (group.spec, group.terminating):
            return
        if not old or not group:
            gang.created = group.created if group else 0
            gang.admitted = bool(group and group.admitted)
            gang.whole = bool(group and _was_whole(group))
            gang.ran = gang.whole or bool(group and group.condition("Scheduled"))
        self._configure(gang)
        self.news.freed |= old is not None

    def _namespace(self, name: str) -> None:
        for gang in self._state.gangs.values():
            if gang.group and gang.group.namespace == name and not gang.admitted:
                self._configure(gang)
                self.news.gangs[gang] = None

    def _configure(self, gang: Gang) -> None:
        group = gang.group
        gang.priority = self._priority(group)
        try:
            gang.min_resources, gang.problem = _min_resources(group), None
        except ValueError as error:
            gang.min_resources, gang.problem = {}, f"The PodGroup's minResources are invalid: {error}."
        self._assign(gang, self._queue_of(gang, group) if group else "")
        self._divide(gang, group.spec.sub_group_policy if group else ())
        self._state.claims.stale[gang] = None
        self.news.retry[gang] = None

    def _queue_of(self, gang: Gang, group: PodGroup) -> str:
        """Until it is admitted, a group in `default` belongs to its namespace's queue."""
        if group.spec.queue not in ("", keys.DEFAULT_QUEUE) or isinstance(group, StandInGroup):
            return group.spec.queue
        namespaces = self._state.store[Namespace]
        if not (namespace := namespaces.get(group.namespace)):
            # Their watch lags. Only a simulated cluster has no namespaces at all.
            return "" if namespaces and not gang.admitted else keys.DEFAULT_QUEUE
        name = namespace.annotations.get(keys.QUEUE_ANNOTATION, "").strip()
        return name if name and (not gang.admitted or gang.queue.name == name) else keys.DEFAULT_QUEUE

    def _divide(self, gang: Gang, policies: tuple[SubGroupPolicy, ...]) -> None:
        """Sort the gang's tasks into sub-groups anew."""
        if policies == gang.sub_groups.policies:
            return
        gang.sub_groups = SubGroups(policies)
        for task in gang.having(*gang.tasks):
            task.sub_group = gang.sub_groups.key_for(task.pod.labels)
            if task.sub_group:
                gang.sub_groups.count(task, task.sub_group, Status.ABSENT)

    def _assign(self, gang: Gang, name: str) -> None:
        """Move the gang, and so its charges, to a queue."""
        state = self._state
        if gang.queue.name == name:
            return
        positions = [(task, task.status, task.node) for task in gang.having(*gang.tasks)]
        for task, _, _ in positions:
            state.move(task, Status.ABSENT)
        if gang.queue.name and not gang.ran:
            gang.admitted = False
        self.news.queues.add(gang.queue.name)
        del gang.queue.gangs[gang.key]
        gang.queue = state.queue(name)
        gang.queue.gangs[gang.key] = gang
        for position in positions:
            state.move(*position)

    def _priority(self, group: PodGroup | None) -> int:
        if not self._state.priority_classes:
            return 0
        if isinstance(group, StandInGroup):
            return group.priority
        classes = self._state.store[PriorityClass]
        if group and (named := classes.get(group.spec.priority_class_name)):
            return named.value
        return min((found.value for found in classes.values() if found.global_default), default=0)

    def _node(self, name: str, node: Node | None) -> None:
        state = self._state
        if node and state.node_selector and state.node_selector.isdisjoint(node.labels.items()):
            node = None
        if not node:
            for task in list(state.nodes.tasks[state.nodes.row(name)]):
                if task.status in PROMISED or task.status is Status.PLACED:
                    state.move(task, Status.ABSENT if task.status is Status.VACANT else Status.PENDING)
        row = state.nodes.row(name)
        if state.nodes.put(name, node):
            state.cards.put(row, node)
            self._review_excess(row)
            self.news.everything = True

    def _queue(self, name: str, new: Queue | None) -> None:
        queue = self._state.queue(name)
        old, queue.object = queue.object, new
        self.news.queues.add(name)
        if old and new and _terms(old) == _terms(new):
            return
        if old:
            self.news.queues.add(old.spec.parent or keys.ROOT_QUEUE)
        queue.capability, queue.guarantee, queue.deserved, queue.problem = {}, {}, {}, None
        try:
            if new:
                capability = parse_resources(new.spec.capability).items()
                queue.capability = {
                    r: amount for r, amount in capability if amount or r not in ("cpu", "memory")
                }
                queue.guarantee = parse_resources(new.spec.guarantee.resource)
                queue.deserved = parse_resources(new.spec.deserved)
        except ValueError as error:
            queue.problem = f'Queue "{name}" is invalid: {error}.'
        self._state.shares_epoch += 1
        self._state.queues_epoch += 1
        self.news.everything = True


def _terms(queue: Queue) -> object:
    return queue.spec, queue.open, queue.annotations.get(keys.NODE_GROUP_LIMITS)


def _was_whole(group: PodGroup) -> bool:
    if scheduled := group.condition("Scheduled"):
        return scheduled.reason != Reason.NONE_LEFT
    return group.status.phase in ("Running", "Completed")


def _min_resources(group: PodGroup | None) -> Resources:
    """`minResources` is written for ResourceQuotas too, whose own keys mean nothing to nodes and queues."""
    parsed = parse_resources(group.spec.min_resources) if group else {}
    return {r: n for r, n in parsed.items() if n and not r.startswith(("requests.", "limits.", "count/"))}
