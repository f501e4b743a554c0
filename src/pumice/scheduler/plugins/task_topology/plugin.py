import numpy as np
from msgspec import field

from pumice.api.quantity import Resources
from pumice.api.volcano.scheduling import PodGroup
from pumice.api.volcano.task_topology import task_topology
from pumice.scheduler.plugins.task_topology.buckets import Buckets
from pumice.scheduler.plugins.task_topology.room import Room
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import DEMANDING, Status, Task

_DEALT = DEMANDING - {Status.VACANT}
_GANGS_KEPT = 128


class TaskTopologyArguments(Arguments, frozen=True):
    weight: Weight = field(default=1, name="task-topology.weight")
    """Multiplies the score."""


class TaskTopologyPlugin(Plugin):
    """Prefers to put a gang's tasks together or apart, and orders them, as its annotations say."""

    arguments_type = TaskTopologyArguments
    tracks_binding = False

    def __init__(self, arguments: TaskTopologyArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weight = arguments.weight
        self._room = Room(state)
        self._dealt: dict[Gang | None, tuple[PodGroup, Buckets]] = {}

    def task_key(self, task: Task) -> tuple[int, int, int]:
        if not (buckets := self._buckets(task)):
            return 0, 0, 0
        rank, member = buckets.ranks.get(task.role, len(buckets.ranks)), buckets.members.get(task)
        return (rank, -member.bucket.size, member.bucket.index) if member else (rank, 0, 0)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not (buckets := self._buckets(task)) or task not in buckets.members:
            return None
        bucket = buckets.members[task].bucket
        pods = self._room_for(bucket.waiting)
        buckets.weigh_neighbours(bucket, pods)
        pods *= 100 * self._weight / buckets.largest
        return pods

    def track(self, task: Task, sign: int) -> None:
        if task.gang in self._dealt and task.status in _DEALT:
            buckets = self._dealt[task.gang][1]
            if task in buckets.members and task.node < buckets.rows:
                buckets.count(task, sign)

    def _room_for(self, waiting: Resources) -> Scores:
        """How many of these pods each node could take, were they all of their mean size."""
        if (count := waiting.get("pods", 0)) < 2:
            return np.ones(len(self.state.nodes))
        mean = {name: total / count for name, total in waiting.items()}
        return np.minimum(self._room.pods_of(mean), float(count))

    def _buckets(self, task: Task) -> Buckets | None:
        """Dealt anew for a new pod, and when the PodGroup shows other annotations or that pods have ended."""
        if not (gang := task.gang) or not gang.group:
            return None
        group, buckets = self._dealt.get(gang, (None, None))
        rows = len(self.state.nodes)
        stale = not buckets or buckets.rows != rows or (task not in buckets.tasks and task.status in _DEALT)
        if group is gang.group and not stale:
            return buckets
        self._dealt.pop(gang, None)
        if not (topology := task_topology(gang.group)):
            return None
        if not buckets or stale or (buckets.topology, len(buckets.tasks)) != (topology, gang.count(*_DEALT)):
            buckets = Buckets(topology, gang.having(*_DEALT), rows)
        if len(self._dealt) >= _GANGS_KEPT:
            del self._dealt[next(iter(self._dealt))]
        self._dealt[gang] = gang.group, buckets
        return buckets
