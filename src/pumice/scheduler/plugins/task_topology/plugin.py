import numpy as np
from msgspec import field

from pumice.api.task_topology import task_topology
from pumice.scheduler.plugins.task_topology.buckets import Buckets
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import DEMANDING, Status, Task

_DEALT = tuple(DEMANDING - {Status.VACANT})
_GANGS_KEPT = 256


class TaskTopologyArguments(Arguments, frozen=True):
    weight: Weight = field(default=1, name="task-topology.weight")
    """Multiplies the score."""


class TaskTopologyPlugin(Plugin):
    """Prefers to put a gang's tasks together or apart, and orders them, as its annotations say."""

    arguments_type = TaskTopologyArguments

    def __init__(self, arguments: TaskTopologyArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._weight = arguments.weight
        self._dealt: dict[Gang | None, Buckets] = {}

    def task_key(self, task: Task) -> tuple[int, int, int]:
        if not (buckets := self._buckets(task)):
            return 0, 0, 0
        rank, member = buckets.ranks.get(task.role, len(buckets.ranks)), buckets.members.get(task)
        return (rank, -member.bucket.size, member.bucket.index) if member else (rank, 0, 0)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        if not (buckets := self._buckets(task)) or task not in buckets.members:
            return None
        nodes, bucket = self.state.nodes, buckets.members[task].bucket
        # Taking the waiting pods to be of one size keeps this to one pass over the nodes.
        waiting = bucket.waiting.get("pods", 0)
        pods = np.full(len(nodes), float(waiting))
        for name, total in bucket.waiting.items() if waiting > 1 else ():
            room = nodes.allocatable[name] - nodes.used[name] + nodes.coming[name]
            pods = np.minimum(pods, np.maximum(room * float(waiting) // total, 1))
        for rows, times in [
            (bucket.rows, 1),
            *((r, -n * buckets.largest) for r, n in buckets.hostile(bucket)),
        ]:
            if rows and times:
                pods[list(rows)] += times * np.fromiter(rows.values(), float)
        return pods * (100 * self._weight / buckets.largest)

    def track(self, task: Task, sign: int) -> None:
        if (buckets := self._dealt.get(task.gang)) and task in buckets.members and task.status in _DEALT:
            buckets.count(task, sign)

    def _buckets(self, task: Task) -> Buckets | None:
        """Dealt anew when the gang's pods or annotations have changed."""
        gang = task.gang
        if not (gang and gang.group and (topology := task_topology(gang.group))):
            return None
        buckets = self._dealt.pop(gang, None)
        if (
            not buckets
            or (buckets.topology, len(buckets.tasks)) != (topology, gang.count(*_DEALT))
            or (task.status in _DEALT and task not in buckets.tasks)
        ):
            buckets = Buckets(topology, gang.having(*_DEALT))
        if len(self._dealt) >= _GANGS_KEPT:
            del self._dealt[next(iter(self._dealt))]
        self._dealt[gang] = buckets
        return buckets
