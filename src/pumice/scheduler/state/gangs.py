"""Gangs and the queues that they are charged to. Totals are kept up by `State.move`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pumice.api.meta import Key
from pumice.api.quantity import Resources
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.rooms import StandInGroup
from pumice.scheduler.state.sub_groups import SubGroups
from pumice.scheduler.state.tasks import STARTED, Status, Task

if TYPE_CHECKING:
    from pumice.scheduler.eviction.terms import Veto
    from pumice.scheduler.reasons import Blocker


@dataclass(slots=True, eq=False)
class QueueState:
    name: str
    object: Queue | None = None
    """None while gangs name a queue that does not exist."""
    problem: str | None = None
    capability: Resources = field(default_factory=dict)
    """A resource that is not named is unlimited."""
    guarantee: Resources = field(default_factory=dict)
    deserved: Resources = field(default_factory=dict)
    gangs: dict[Key, "Gang"] = field(default_factory=dict)
    allocated: Resources = field(default_factory=dict)
    promised: Resources = field(default_factory=dict)
    """The part of `allocated` that no pod occupies yet."""
    demand: Resources = field(default_factory=dict)
    """`allocated` plus what pending pods request."""
    hold: Hold | None = None

    @property
    def weight(self) -> int:
        return max(self.object.spec.weight, 1) if self.object else 1

    @property
    def priority(self) -> int:
        return self.object.spec.priority if self.object else 0


@dataclass(slots=True, eq=False)
class Gang:
    """A PodGroup and the pods that name it. Either may come first."""

    key: Key
    queue: QueueState
    group: PodGroup | None = None
    problem: str | None = None
    priority: int = 0
    created: float = 0.0
    min_resources: Resources = field(default_factory=dict)
    reserved: Resources = field(default_factory=dict)
    """What it would draw from its Reservations, as of the last vote on its admission."""
    prepaid: Resources = field(default_factory=dict)
    """The part of that which its queue is charged for already."""
    admitted: bool = False
    whole: bool = False
    """Its minimum was bound at one time, and some of it still is."""
    ran: bool = False
    """It has been whole, whether or not anything is left of it."""
    failures: int = 0
    """How many tries have left it waiting."""
    refusals: int = 0
    """How often in a row an extender has refused it."""
    tasks: dict[Status, dict[Task, None]] = field(default_factory=dict)
    counted: Counter[str] = field(default_factory=Counter)
    """Tasks that count towards the minimum, by role."""
    sub_groups: SubGroups = field(default_factory=SubGroups)
    allocated: Resources = field(default_factory=dict)
    stranded: Resources = field(default_factory=dict)
    """What its pending pods request that could not start even on an empty cluster."""
    hopeless: bool = False
    """Its minimum is among those."""
    last_pending: int = 0
    """How many pods it had pending when it was last up for that review."""
    overclaims: bool = False
    """Its `minResources` can never be met. Its owner may have raised them, or written its admission."""
    owed: Resources = field(default_factory=dict)
    """What its lost members had, for as long as it may have that back."""
    victims: list[Task] = field(default_factory=list)
    """Of its last eviction. It takes no more while any of them is terminating."""
    displaced: set[Key] = field(default_factory=set)
    """The gangs that it has evicted from. They never evict it in turn."""
    spared: dict[Task, "Veto"] = field(default_factory=dict)
    """Victims that an extender or the API server has refused it, for a while."""
    setback: "Blocker | None" = None
    """Why its last eviction was called off. It plans no other until that blocker's retry."""

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def hold(self) -> Hold | None:
        return hold if (hold := self.queue.hold) and hold.gang is self else None

    @property
    def reserves(self) -> bool:
        """Its members stand in for Reservations."""
        return isinstance(self.group, StandInGroup)

    @property
    def min_member(self) -> int:
        return self.group.spec.min_member if self.group else 0

    @property
    def role_minimums(self) -> dict[str, int]:
        minimums = self.group.spec.min_task_member if self.group else {}
        # A Job's minAvailable may be below the sum of its tasks', and then it alone counts.
        return minimums if minimums and sum(minimums.values()) <= self.min_member else {}

    @property
    def started(self) -> bool:
        """Whether any member is bound, or being bound."""
        return not STARTED.isdisjoint(self.tasks)

    @property
    def has_parts(self) -> bool:
        """Whether roles or sub-groups may have minimums of their own."""
        by_role = self.group and self.group.spec.min_task_member
        return bool(by_role or self.sub_groups.policies or self.sub_groups.by_key)

    def asks(self, less: Resources) -> Resources:
        """Its `minResources`, net of something."""
        return {name: left for name, n in self.min_resources.items() if (left := n - less.get(name, 0)) > 0}

    def count(self, *statuses: Status) -> int:
        total = 0
        for status, tasks in self.tasks.items():
            if status in statuses:
                total += len(tasks)
        return total

    def having(self, *statuses: Status) -> list[Task]:
        return [task for status in statuses for task in self.tasks.get(status, ())]


def total_request(tasks: Iterable[Task]) -> Resources:
    total: Resources = {}
    for task in tasks:
        for name, amount in task.shape.request.items():
            total[name] = total.get(name, 0) + amount
    return total


def dominant_share(part: Resources, whole: Resources) -> float:
    """The largest fraction that `part` takes of any resource. Pod slots are not shared out."""
    if not part:
        return 0.0
    shares = [n / whole[name] if whole.get(name) else 1.0 for name, n in part.items() if name != "pods"]
    return max(shares) if shares else 0.0
