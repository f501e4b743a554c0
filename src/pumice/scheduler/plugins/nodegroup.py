"""Keeps each queue to its groups of nodes, and within its limits there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from pumice.api import keys
from pumice.api.node_groups import group_limits, group_scores
from pumice.api.quantity import Resources, add, format_quantity
from pumice.api.queue_tree import QueueTree
from pumice.api.scheduling import Queue, QueueAffinity
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.reasons import Reason, Refusal, Stage
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.nodes import Groups, Mask, Scores
from pumice.scheduler.state.rooms import UNCHARGED, StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import CHARGED, NOWHERE, Task


class NodeGroupArguments(Arguments, frozen=True):
    strict: bool = True
    """Whether a queue without affinity fits nowhere. If false, it gets the nodes that are in no group."""
    in_order: bool = msgspec.field(default=False, name="enablePreferredOrder")
    """Whether a group scores higher the earlier it stands in the preferred list."""


@dataclass
class _Terms:
    """What one queue may do, for as long as no Queue and no Node changes."""

    groups: Groups[str]
    refusals: list[Refusal]
    allowed: dict[str, float] = field(default_factory=dict)
    limits: dict[str, Resources] = field(default_factory=dict)
    used: dict[str | None, Resources] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def scores(self) -> Scores | None:
        if len(set(self.allowed.values())) < 2:
            return None
        return np.array([self.allowed.get(name or "", 0.0) for name in self.groups.code_of])[
            self.groups.codes
        ]


class NodeGroup(Plugin):
    """Keeps the pods of a queue to the node groups of its `affinity`, and within its limits in each."""

    arguments_type = NodeGroupArguments

    def __init__(self, arguments: NodeGroupArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._arguments = arguments
        self._epochs = (-1, -1)
        self._terms: dict[QueueState, _Terms] = {}
        self._proxies: dict[Task, None] = {}
        """Those that keep room for another task, as holds and migrations do, and have no queue."""

    def filter(self, task: Task) -> Sequence[Refusal]:
        if not (queue := self._queue_of(task)):
            return ()
        terms = self._terms_of(queue)
        return terms.refusals + self._over_limits(task, queue, terms) if terms.limits else terms.refusals

    def entangles(self, task: Task) -> bool:
        queue = self._queue_of(task)
        return bool(queue and self._terms_of(queue).limits)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        queue = self._queue_of(task)
        return self._terms_of(queue).scores if queue else None

    def track(self, task: Task, sign: int) -> None:
        if task.status not in CHARGED:
            return
        if task.gang and task.gang.queue.name != UNCHARGED:
            if (terms := self._terms.get(task.gang.queue)) and terms.limits:
                add(terms.used[self._group(task.node)], task.shape.request, sign)
        elif sign < 0:
            self._proxies.pop(task, None)
        elif not task.pod.spec.node_name:
            self._proxies[task] = None

    def _over_limits(self, task: Task, queue: QueueState, terms: _Terms) -> list[Refusal]:
        request, kept = task.shape.request, self._kept(queue)
        full: dict[str, tuple[str, bool]] = {}
        for group, limits in terms.limits.items():
            for name in sorted(limits.keys() & request.keys()):
                left = limits[name] - terms.used[group].get(name, 0) - kept[group].get(name, 0)
                if request[name] > left:
                    limit = f"{format_quantity(name, limits[name])} {name}"
                    reason = f'node(s) would take queue "{queue.name}" past its {limit} in group "{group}"'
                    full[group] = reason, request[name] > limits[name]
                    if request[name] > limits[name]:
                        break
        everywhere = len(full) == len(terms.allowed)
        stage = Stage.GROUP_LIMITS if everywhere else Stage.OTHER
        refusals = []
        for group, (reason, for_good) in full.items():
            nodes = terms.groups.among((group,))
            refusals.append(Refusal(reason, nodes, stage, verdict=Reason.QUOTA))
            if for_good:
                refusals.append(Refusal(reason, nodes, Stage.NODE_GROUP))
        return refusals

    def _kept(self, queue: QueueState) -> dict[str | None, Resources]:
        """What proxies keep for the queue. A pod that moves within its group counts once."""
        kept: dict[str | None, Resources] = defaultdict(dict)
        for proxy in self._proxies:
            if (task := self._principal(proxy)) and task.gang and task.gang.queue is queue:
                group = self._group(proxy.node)
                if task.status not in CHARGED or self._group(task.node) != group:
                    add(kept[group], proxy.shape.request)
        return kept

    def _principal(self, task: Task) -> Task | None:
        if task.gang and task.gang.queue.name != UNCHARGED:
            return task
        pod = task.pod
        return self.state.tasks.get(
            pod.annotations.get(keys.REPLACES, "") if isinstance(pod, StandIn) else pod.uid
        )

    def _queue_of(self, task: Task) -> QueueState | None:
        principal = self._principal(task)
        return principal.gang.queue if principal and principal.gang else None

    def _group(self, row: int) -> str | None:
        node = None if row == NOWHERE else self.state.nodes.objects[row]
        return node.labels.get(keys.NODE_GROUP) if node else None

    def _terms_of(self, queue: QueueState) -> _Terms:
        if self._epochs != (epochs := (self.state.nodes.epoch, self.state.queues_epoch)):
            self._epochs = epochs
            self._terms.clear()
        if (terms := self._terms.get(queue)) is None:
            terms = self._terms[queue] = self._read(queue)
            for gang in queue.gangs.values() if terms.limits else ():
                for task in gang.having(*CHARGED):
                    add(terms.used[self._group(task.node)], task.shape.request)
        return terms

    def _read(self, queue: QueueState) -> _Terms:
        nodes, groups = self.state.nodes, self.state.nodes.label(keys.NODE_GROUP)
        if not queue.object:
            return _Terms(groups, [])  # Its gangs are told that it is missing.
        try:
            limits = group_limits(queue.object)
        except ValueError as error:
            reason = f'Queue "{queue.name}" is invalid: {error}'
            return _Terms(groups, [Refusal(reason, nodes.present, Stage.PRE_FILTER, verdict=Reason.INVALID)])
        affinity = self._affinity(queue.object)
        if affinity == QueueAffinity() and not self._arguments.strict:
            reason = f'node(s) were in a node group, and queue "{queue.name}" has no affinity'
            return _Terms(groups, [Refusal(reason, groups.codes > 0, Stage.NODE_GROUP)])
        if not (allowed := group_scores(affinity, self._arguments.in_order)):
            reason = f'queue "{queue.name}" has no affinity to any node group'
            return _Terms(groups, [Refusal(reason, nodes.present, Stage.PRE_FILTER)])
        reason = f'node(s) were outside the node groups of queue "{queue.name}"'
        outside = Refusal(reason, ~groups.among(tuple(allowed)), Stage.NODE_GROUP)
        return _Terms(
            groups, [outside], allowed, {name: of for name, of in limits.items() if name in allowed}
        )

    def _affinity(self, queue: Queue) -> QueueAffinity:
        line = [queue]
        if self.switches.get("enableHierarchy"):
            line += QueueTree(self.state.store[Queue], lambda name: {}).ancestors(queue)
        return next((each.spec.affinity for each in line if each.spec.affinity), QueueAffinity())
