"""The most that a queue may have: its capability, and no more than others' guarantees leave."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pumice.api import keys
from pumice.api.quantity import Resources
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.state import State

Usage = Callable[[QueueState], Resources]
"""How much counts against a queue's limit. Equal ones let their gangs wait on one condition."""


def allocated(queue: QueueState) -> Resources:
    return queue.allocated


@dataclass(frozen=True, slots=True)
class Ahead:
    """The claims that a bid would have to wait for, as a `Usage`."""

    count: Callable[[Bid, QueueState], Resources]
    bid: Bid

    def __call__(self, queue: QueueState) -> Resources:
        return self.count(self.bid, queue)


@dataclass(frozen=True, slots=True)
class UsageFalls:
    """The condition that a queue has taken no more than so much."""

    usage: Usage
    queue: QueueState
    name: str
    most: float

    def met(self) -> bool:
        return self.usage(self.queue).get(self.name, 0) <= self.most


class _Ceiling(NamedTuple):
    by_quota: float
    """However many nodes there were."""
    now: int


class Ceilings:
    """Holds until a queue or a node changes."""

    def __init__(self, state: State, parents: Mapping[QueueState, QueueState] | None = None) -> None:
        """`parents` lists each queue after its parent. One that is not listed stands in no tree."""
        self.ignored: dict[QueueState, list[str]] = defaultdict(list)
        """A sentence for each guarantee that cannot be met."""
        self._total = state.nodes.total.copy()
        self._parents = parents or {}
        self._guarantees: dict[QueueState, Resources] = defaultdict(dict)
        self._reserved: dict[QueueState | None, Resources] = defaultdict(dict)
        self._ceilings: dict[tuple[QueueState, str], _Ceiling] = {}
        families: dict[QueueState | None, list[QueueState]] = defaultdict(list)
        for queue in state.queues.values() if parents is None else parents:
            families[self._parents.get(queue)].append(queue)
        for parent, children in families.items():
            for queue in sorted((child for child in children if child.guarantee), key=_seniority):
                self._reserve(queue, parent)

    def guarantee(self, queue: QueueState) -> Resources:
        """The part of its guarantee that can be met."""
        return self._guarantees.get(queue, {})

    def of(self, queue: QueueState, name: str) -> int:
        return self._ceiling(queue, name).now

    def check(
        self, line: Sequence[QueueState], usage: Usage, request: Resources, state: str
    ) -> Blocker | None:
        """Why `request` does not fit in a queue or its ancestors. `state` says how the rest is taken."""
        short_of_nodes = None
        for queue in line:
            taken = usage(queue)
            for name in sorted(request.keys() - {"pods"}):
                after, ceiling = taken.get(name, 0) + request[name], self._ceiling(queue, name)
                if after > ceiling.by_quota:
                    return self._refuse(Reason.QUOTA, line, queue, name, usage, request, state)
                # That the whole cluster is full is for the nodes to say.
                if after > ceiling.now and (queue is line[0] or queue.name != keys.ROOT_QUEUE):
                    short_of_nodes = short_of_nodes or (queue, name)
        if short_of_nodes:
            return self._refuse(Reason.UNSCHEDULABLE, line, *short_of_nodes, usage, request, state)
        return None

    def _reserve(self, queue: QueueState, parent: QueueState | None) -> None:
        reserved = self._reserved[parent]
        for name, promised in sorted(queue.guarantee.items()):
            amount = min(promised, queue.capability.get(name, promised))
            left = self._pool(parent, name).now - reserved.get(name, 0)
            if amount > left:
                pool = f'queue "{parent.name}"' if parent and self._capped(parent, name) else "the cluster"
                self.ignored[queue].append(
                    f"Its guarantee of {amount_of(name, queue.guarantee)} is ignored until it can be met: "
                    f"{pool} has {amount_of(name, {name: left})} left to guarantee."
                )
            elif amount and name != "pods":
                self._guarantees[queue][name] = amount
                reserved[name] = reserved.get(name, 0) + amount

    def _capped(self, queue: QueueState, name: str) -> bool:
        ceiling = self._ceiling(queue, name)
        return ceiling.now == ceiling.by_quota or ceiling.now < self._total.get(name, 0)

    def _pool(self, parent: QueueState | None, name: str) -> _Ceiling:
        return self._ceiling(parent, name) if parent else _Ceiling(math.inf, self._total.get(name, 0))

    def _ceiling(self, queue: QueueState, name: str) -> _Ceiling:
        if (known := self._ceilings.get((queue, name))) is None:
            parent = self._parents.get(queue)
            pool = self._pool(parent, name)
            others = self._reserved[parent].get(name, 0) - self.guarantee(queue).get(name, 0)
            by_quota = min(pool.by_quota - others, queue.capability.get(name, math.inf))
            known = self._ceilings[queue, name] = _Ceiling(by_quota, int(min(pool.now - others, by_quota)))
        return known

    def _refuse(
        self,
        reason: Reason,
        line: Sequence[QueueState],
        queue: QueueState,
        name: str,
        usage: Usage,
        request: Resources,
        state: str,
    ) -> Blocker:
        ceiling = self._ceiling(queue, name)
        most = int(ceiling.by_quota) if reason is Reason.QUOTA else ceiling.now
        amount = amount_of(name, {name: most})
        if reason is Reason.QUOTA:
            # An inherited capability is told of the queue that has it, where all that counts is counted.
            above = line[line.index(queue) :]
            if owner := next((each for each in above if each.capability.get(name) == most), None):
                queue, has = owner, f"has a capability of {amount}"
            else:
                owner = next(each for each in above[1:] if name in each.capability)
                has = f'can have {amount} beside other queues\' guarantees under "{owner.name}"'
        elif most < self._total.get(name, 0):
            has = f"can have {amount} beside other queues' guarantees"
        else:
            has = f"can have the cluster's {amount}"
        subject = f'Queue "{queue.name}"' + ("" if queue is line[0] else f', above "{line[0].name}",')
        message = over_limit(f"{subject} {has}", name, usage(queue), request, state)
        return Blocker(reason, message, UsageFalls(usage, queue, name, most - request[name]))


def over_limit(limit: str, name: str, taken: Resources, request: Resources, state: str) -> str:
    return f"{limit}; {amount_of(name, taken)} is {state}, and this needs {amount_of(name, request)}."


def _seniority(queue: QueueState) -> tuple[int, float, str]:
    return -queue.priority, queue.object.created if queue.object else 0, queue.name
