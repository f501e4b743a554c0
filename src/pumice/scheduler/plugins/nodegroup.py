"""Keeps each queue to its groups of nodes, and within its limits there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from pumice.api import keys
from pumice.api.quantity import Resources, add
from pumice.api.volcano.node_groups import group_limits, group_scores
from pumice.api.volcano.queue_tree import QueueTree
from pumice.api.volcano.scheduling import Queue, QueueAffinity
from pumice.scheduler.protocols import Arguments, Plugin
from pumice.scheduler.reasons import Reason, Refusal, Stage, amount_of
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.nodes import Groups, Mask, Scores
from pumice.scheduler.state.rooms import UNCHARGED, StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import CHARGED, NOWHERE, Task

_Passed = tuple[str, str, int, bool]
"""A limit's group, resource and amount, and whether the pod is past it all by itself."""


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
    limits: list[tuple[str, str, int]] = field(default_factory=list)
    """Each is a group, a resource and the most of it."""
    used: dict[str | None, Resources] = field(default_factory=lambda: defaultdict(dict))
    answers: dict[tuple[_Passed, ...], list[Refusal]] = field(default_factory=dict)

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
    tracks_binding = False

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
        return self._within_limits(task, queue, terms) if terms.limits else terms.refusals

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

    def _within_limits(self, task: Task, queue: QueueState, terms: _Terms) -> list[Refusal]:
        request, used = task.shape.request, self._with_proxies(queue, terms) if self._proxies else terms.used
        passed: tuple[_Passed, ...] = ()
        for group, name, most in terms.limits:
            if name in request and request[name] + used[group].get(name, 0) > most:
                passed += ((group, name, most, request[name] > most),)
        if passed not in terms.answers:
            terms.answers[passed] = terms.refusals + _refusals(passed, queue, terms)
        return terms.answers[passed]

    def _with_proxies(self, queue: QueueState, terms: _Terms) -> dict[str | None, Resources]:
        """What the queue uses and what is kept for it. A pod that moves within its group counts once."""
        used = defaultdict(dict, {group: dict(amounts) for group, amounts in terms.used.items()})
        for proxy in self._proxies:
            if (task := self._principal(proxy)) and task.gang and task.gang.queue is queue:
                group = self._group(proxy.node)
                if task.status not in CHARGED or self._group(task.node) != group:
                    add(used[group], proxy.shape.request)
        return used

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
        each = [(g, name, n) for g in allowed for name, n in sorted(limits.get(g, {}).items())]
        return _Terms(groups, [outside], allowed, each)

    def _affinity(self, queue: Queue) -> QueueAffinity:
        line = [queue]
        if self.switches.get("enableHierarchy"):
            line += QueueTree(self.state.store[Queue], lambda name: {}).ancestors(queue)
        return next((each.spec.affinity for each in line if each.spec.affinity), QueueAffinity())


def _refusals(passed: tuple[_Passed, ...], queue: QueueState, terms: _Terms) -> list[Refusal]:
    everywhere = len({group for group, *_ in passed}) == len(terms.allowed)
    refusals = []
    for group, name, most, for_good in passed:
        limit, nodes = amount_of(name, {name: most}), terms.groups.among((group,))
        reason = f'node(s) would take queue "{queue.name}" past its {limit} in group "{group}"'
        stage = Stage.GROUP_LIMITS if everywhere else Stage.OTHER
        refusals.append(Refusal(reason, nodes, stage, verdict=Reason.QUOTA))
        if for_good:  # No pod's leaving helps, so nothing is to be evicted or held there.
            refusals.append(Refusal(reason, nodes, Stage.NODE_GROUP))
    return refusals
