"""What must hold whatever happens. The books here are kept from the stored objects, not by the scheduler."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pumice.api import keys
from pumice.api.effects import Bind, Delete, Record, Request
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests, resized_spec
from pumice.api.meta import Key, Kind, key_of
from pumice.api.quantity import (
    ResourceList,
    Resources,
    add,
    format_quantity,
    format_resources,
    parse_resources,
)
from pumice.api.volcano.cards import PER_CARD
from pumice.api.volcano.oversubscription import oversubscription
from pumice.api.volcano.queue_tree import QueueTree, parent_of
from pumice.api.volcano.scheduling import PodGroup, Queue, sub_group_of
from pumice.simulator.evictions import wrongs_of_eviction
from pumice.simulator.reservations import trespass
from pumice.simulator.server import ApiServer, Stored

RELEASE_AFTER = 60
_SLACK = 35  # the slowest retry, and a little


class Violation(AssertionError):
    """Pumice broke one of its promises."""


@dataclass(frozen=True, slots=True)
class _Member:
    """A bound pod."""

    node: str
    gang: Key
    role: str
    requests: Resources
    finished: bool
    terminating: bool
    labels: dict[str, str]


@dataclass(slots=True)
class _Gang:
    group: PodGroup | None = None
    used: Resources = field(default_factory=dict)
    bound: Counter[str] = field(default_factory=Counter)
    """By role. A finished member counts, a terminating one does not."""
    active: int = 0
    was_whole: bool = False

    @property
    def queue(self) -> str:
        return (self.group.spec.queue or keys.DEFAULT_QUEUE) if self.group else ""

    @property
    def whole(self) -> bool:
        if not self.group or self.bound.total() < self.group.spec.min_member:
            return False
        roles = self.group.spec.min_task_member
        # Minimums by role do not apply when the gang as a whole asks for less than their sum.
        return self.group.spec.min_member < sum(roles.values()) or all(
            self.bound[role] >= least for role, least in roles.items()
        )


class Invariants:
    def __init__(self, server: ApiServer) -> None:
        self.enabled = {"nodes", "queues", "gangs"}
        self.binding = False
        """Whether the change now being stored is a bind of Pumice's."""
        self.staleness = 0.0
        """Pumice is not blamed for missing what others did this recently."""
        self._server = server
        self._members: dict[str, _Member] = {}
        self._gangs: dict[Key, _Gang] = defaultdict(_Gang)
        self._used: dict[tuple[Kind, str], Resources] = defaultdict(dict)
        self._changed_at: dict[tuple[Kind, str], float] = {}
        self._half_bound: dict[Key, float] = {}
        self._joined: list[_Member] = []
        """Bound into gangs that have sub-groups, since the last check."""
        self._bind_failed_at = self._excused_at = -math.inf
        self._violations: list[str] = []

    def watch(self, stored: Stored, deleted: bool) -> None:
        match stored.object:
            case Pod() as pod if pod.spec.node_name:
                self._pod_changed(pod, deleted)
            case PodGroup() as group:
                self._group_changed(group, deleted)
            case Reservation() as reservation:
                self._changed_at[Reservation, reservation.status.node_name] = self._server.now
            case Node() | Queue() as limit:
                self._limit_changed(stored, deleted or limit.metadata.generation > 1)

    def failed(self, effect: Request | Record) -> None:
        if isinstance(effect, Bind):
            self._bind_failed_at = self._server.now
        elif isinstance(effect, Delete):
            self._excused_at = self._server.now

    def deleting(self, request: Delete) -> None:
        """An eviction is known by its mark. With a lagging watch, Pumice may not know better."""
        stored = self._server[Pod].get(request.target.key) if isinstance(request.target, Pod) else None
        if stored and stored.object.uid == request.target.uid and not self.staleness:
            self._violations += wrongs_of_eviction(self._server, stored.object, request.cause, self.enabled)

    def interrupted(self) -> None:
        """Pumice was down until now, so it gets its time to mend a gang anew."""
        self._bind_failed_at = self._excused_at = self._server.now

    def check(self, *, settled: bool) -> None:
        """`settled` means that Pumice is up and has nothing more to do at this instant."""
        now = self._server.now
        for key, since in self._half_bound.items() if settled and "gangs" in self.enabled else ():
            undisturbed = not self.staleness and self._bind_failed_at < since
            if undisturbed or now > max(since, self._excused_at) + RELEASE_AFTER + _SLACK + self.staleness:
                bound = self._gangs[key].bound.total()
                self._violations.append(f"gang {key} is half bound: {bound} pods, for {now - since:g}s")
        if settled and self._joined:
            self._check_sub_groups()
        if self._violations:
            violations, self._violations = self._violations, []
            raise Violation("; ".join(violations))

    def _check_sub_groups(self) -> None:
        """Only while nothing has gone wrong, since a failed bind does leave part of a sub-group."""
        joined, self._joined = self._joined, []
        if self.staleness or self._bind_failed_at > -math.inf or "gangs" not in self.enabled:
            return
        for key in dict.fromkeys(member.gang for member in joined):
            policies = group.spec.sub_group_policy if (group := self._gangs[key].group) else ()
            bound = Counter(sub_group_of(policies, m.labels) for m in self._members.values() if m.gang == key)
            for found in dict.fromkeys(sub_group_of(policies, m.labels) for m in joined if m.gang == key):
                if found and 0 < bound[found] < policies[found[0]].sub_group_size:
                    self._violations.append(f"sub-group {'-'.join(found[1])} of {key} is half bound")

    def _limit_changed(self, stored: Stored, spec_changed: bool) -> None:
        # A node's allocatable is in its status, which does not count as a generation.
        name = stored.kind, stored.object.name
        if spec_changed or (stored.kind is Node and name in self._used):
            self._changed_at[name] = self._server.now

    def _group_changed(self, group: PodGroup, deleted: bool) -> None:
        gang = self._gangs[group.key]
        if not deleted and gang.group and gang.group.spec == group.spec:
            return
        add(self._used[Queue, gang.queue], gang.used, -1)
        gang.group = None if deleted else group
        add(self._used[Queue, gang.queue], gang.used)
        if gang.used:
            self._changed_at[Queue, gang.queue] = self._server.now
        self._review(group.key)

    def _pod_changed(self, pod: Pod, deleted: bool) -> None:
        old = self._members.get(pod.uid)
        group = pod.annotations.get(keys.GROUP_NAME)
        gang = key_of(pod.namespace, group) if group else ""
        state = gang, pod.finished, pod.terminating
        if old and not deleted and (old.gang, old.finished, old.terminating) == state:
            return
        role = pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, "")
        requests = old.requests if old else _requests(pod)
        new = _Member(pod.spec.node_name, gang, role, requests, pod.finished, pod.terminating, pod.labels)
        if old:
            self._count(self._members.pop(pod.uid), -1)
        if not deleted:
            self._members[pod.uid] = new
            self._count(new, 1)
        if not old:
            self._arrived(pod, new)
        for key in {gang, old.gang if old else ""} - {""}:
            self._review(key)

    def _count(self, member: _Member, sign: int) -> None:
        if not member.finished:
            add(self._used[Node, member.node], member.requests, sign)
        if member.gang and not member.terminating:
            gang = self._gangs[member.gang]
            gang.bound[member.role] += sign
            if not member.finished:
                gang.active += sign
                add(gang.used, member.requests, sign)
                add(self._used[Queue, gang.queue], member.requests, sign)

    def _arrived(self, pod: Pod, member: _Member) -> None:
        queue = self._gangs[member.gang].queue if member.gang else ""
        if not self.binding:
            self._changed_at[Node, member.node] = self._changed_at[Queue, queue] = self._server.now
            return
        if member.gang:
            self._half_bound.setdefault(member.gang, self._server.now)
            if (group := self._gangs[member.gang].group) and group.spec.sub_group_policy:
                self._joined.append(member)
        if "nodes" in self.enabled:
            node = self._server[Node].get(member.node)
            allocatable = node.document.get("status", {}).get("allocatable", {}) if node else {}
            lacking = {name: 0 for name in member.requests if name not in PER_CARD}
            extra = oversubscription(node.object) if node and isinstance(node.object, Node) else {}
            add(extra, parse_resources({name: allocatable[name] for name in extra if name in allocatable}))
            self._check_limit(pod, Node, member.node, lacking | allocatable | format_resources(extra))
            changed_at = max(self._changed_at.get((kind, member.node), 0) for kind in (Node, Reservation))
            if not self.staleness or self._server.now - changed_at > self.staleness:
                self._violations += trespass(self._server, pod, self._used[Node, member.node])
        if "queues" in self.enabled and (found := self._server[Queue].get(queue)):
            self._check_limit(pod, Queue, queue, found.document.get("spec", {}).get("capability", {}))
            if "ancestors" in self.enabled:
                self._check_ancestors(pod, queue)

    def _check_ancestors(self, pod: Pod, name: str) -> None:
        queues = {key: s.object for key, s in self._server[Queue].items() if isinstance(s.object, Queue)}
        tree = QueueTree(queues, lambda above: {k: q for k, q in queues.items() if parent_of(q) == above})
        for above in tree.ancestors(queues[name]):
            if above.spec.capability:
                self._check_limit(pod, Queue, above.name, above.spec.capability, tree.descendants(above.name))

    def _check_limit(
        self, pod: Pod, kind: Kind, name: str, limit: ResourceList, below: Sequence[str] = ()
    ) -> None:
        family = [(kind, each) for each in (name, *below)]
        changed_at = max(self._changed_at.get(each, 0) for each in family)
        if self.staleness and self._server.now - changed_at <= self.staleness:
            return
        asked = self._members[pod.uid].requests
        for resource, most in parse_resources({r: limit[r] for r in asked if r in limit}).items():
            if (used := sum(self._used[each].get(resource, 0) for each in family)) > most:
                self._violations.append(
                    f"binding {pod.key} takes {kind.api.kind} {name} to {format_quantity(resource, used)}"
                    f" {resource}, of {format_quantity(resource, most)}"
                )

    def _review(self, key: Key) -> None:
        gang = self._gangs[key]
        bound = gang.bound.total()
        gang.was_whole = bound > 0 and (gang.was_whole or gang.whole)
        if gang.was_whole or not gang.active or not gang.group:
            self._half_bound.pop(key, None)
        if not bound and not gang.group:
            del self._gangs[key]


def _requests(pod: Pod) -> Resources:
    try:
        return {**pod_requests(resized_spec(pod)), "pods": 1}
    except ValueError:
        return {"pods": 1}
