"""Deals a gang's pods into buckets, each of which would like a node of its own."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumice.api.quantity import Resources, add
from pumice.api.volcano.task_topology import TaskTopology
from pumice.scheduler.state.nodes import Scores
from pumice.scheduler.state.tasks import NOWHERE, Task


@dataclass(slots=True, eq=False)
class Bucket:
    index: int
    roles: set[str] = field(default_factory=set)
    foes: set[str] = field(default_factory=set)
    """The roles that any of its own would keep away from."""
    size: int = 0
    rows: dict[int, int] = field(default_factory=dict)
    """How many of its pods each node has."""
    waiting: Resources = field(default_factory=dict)
    """What the others request. `pods` counts them."""


class Member(NamedTuple):
    bucket: Bucket
    request: Resources


class Buckets:
    def __init__(self, topology: TaskTopology, tasks: list[Task], rows: int) -> None:
        self.topology, self.tasks = topology, set(tasks)
        self.members: dict[Task, Member] = {}
        self.ranks = {role: rank for rank, role in enumerate(topology.order)}
        named = {role for pair in topology.together | topology.apart for role in pair}
        tasks = [task for task in tasks if task.role in named]
        roles = sorted({task.role for task in tasks})
        self._friends = {a: {b for b in roles if {a, b} in topology.together} for a in roles}
        self._foes = {a: {b for b in roles if {a, b} in topology.apart} for a in roles}
        self._deal(sorted(tasks, key=self._turn))
        self.largest = max((member.bucket.size for member in self.members.values()), default=0)
        self.rows = rows
        self._seen = {role: np.zeros(rows) for role in roles if self._foes[role]}
        """For each role that has foes, `largest` for each pod on a node of the buckets that it is in."""
        for task in tasks:
            if task.node != NOWHERE:
                self.count(task, 1)

    def count(self, task: Task, sign: int) -> None:
        """The task has come to its node, or leaves it."""
        bucket, request = self.members[task]
        add(bucket.waiting, request, -sign)
        if here := bucket.rows.pop(task.node, 0) + sign:
            bucket.rows[task.node] = here
        for role in bucket.roles:
            if role in self._seen:
                self._seen[role][task.node] += sign * self.largest

    def weigh_neighbours(self, bucket: Bucket, pods: Scores) -> None:
        """Add the bucket's own pods, and take off a full bucket for each pod of a hostile one.

        Whole buckets are hostile, so that it does not matter which of their pods are placed first.
        """
        for foe in bucket.foes:
            pods -= self._seen[foe]
        own = 1 + self.largest * len(bucket.foes & bucket.roles)
        for row, count in bucket.rows.items():
            pods[row] += own * count

    def _turn(self, task: Task) -> tuple[object, ...]:
        """Pods that have nodes found buckets, then those that each need their own, and the rest join."""
        role, name = task.role, task.pod.name
        alone, rank = role in self._foes[role], self.ranks.get(role, len(self.ranks))
        return task.node == NOWHERE, not alone, rank, not self._friends[role], len(name), name

    def _deal(self, tasks: list[Task]) -> None:
        buckets: list[Bucket] = []
        of_node: dict[int, int] = {}
        # A pod joins the bucket with the most friends, and of those the smallest.
        effects = {role: self._effect(role, len(tasks)) for role in self._foes}
        pulls = np.zeros((len(tasks), len(effects)))
        pulls_on = dict(zip(effects, pulls.T, strict=True))
        for task in tasks:
            index = known = len(buckets)
            if task.node != NOWHERE:
                index = of_node.setdefault(task.node, known)
            elif known:
                pull = pulls_on[task.role]
                if pull[best := int(pull[:known].argmax())] > -np.inf:
                    index = best
            if index == known:
                buckets.append(Bucket(index))
            bucket = buckets[index]
            if task.role not in bucket.roles:
                bucket.roles.add(task.role)
                bucket.foes |= self._foes[task.role]
            bucket.size += 1
            add(bucket.waiting, task.shape.request)
            pulls[index] += effects[task.role]
            self.members[task] = Member(bucket, task.shape.request)

    def _effect(self, role: str, friendship: int) -> Scores:
        """What a pod of this role adds to its bucket's pull on each role."""
        foes, friends = self._foes[role], self._friends[role]
        return np.array([-np.inf if to in foes else friendship * (to in friends) - 1.0 for to in self._foes])
