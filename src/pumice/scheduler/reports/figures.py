"""What the books say about queues, waiting gangs and GPUs. Reading changes no decision."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumice.api.quantity import Resources, add
from pumice.scheduler.plugins.capacity.plugin import Capacity
from pumice.scheduler.plugins.proportion import Proportion
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.gangs import Gang, QueueState, dominant_share
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.waitlist import Waitlist

_UNPLACED = (Status.PENDING, Status.PIPELINED, Status.BLOCKED)


@dataclass(slots=True)
class Standing:
    """A queue's totals, which include its descendants'. Without a quota plugin, the last four are None."""

    allocated: Resources
    request: Resources
    inqueue: Resources
    deserved: Resources | None = None
    ceiling: Resources | None = None
    share: float | None = None
    overused: bool | None = None


def standings(state: State) -> dict[QueueState, Standing]:
    found = {queue: Standing({}, {}, {}) for queue in state.queues.values() if queue.object}
    plugin = state.quotas
    for queue in found:
        add(inqueue := dict(state.claims.account(queue).load), queue.allocated, -1)
        for above in plugin.quotas.tree.line(queue) if isinstance(plugin, Capacity) else (queue,):
            if standing := found.get(above):
                add(standing.allocated, queue.allocated)
                add(standing.request, queue.demand)
                add(standing.inqueue, inqueue)
    for queue, standing in found.items():
        if isinstance(plugin, Capacity):
            quotas, ceilings = plugin.quotas, plugin.quotas.ceilings
            standing.deserved = quotas.deserved(queue)
            standing.share = float(quotas.share(queue, standing.allocated))
            standing.overused = bool(quotas.excess(queue))
        elif isinstance(plugin, Proportion):
            ceilings = plugin.ceilings
            standing.deserved = plugin.fair_share(queue)
            standing.share = dominant_share(standing.allocated, standing.deserved)
            standing.overused = bool(standing.allocated and plugin.overuse(queue))
        else:
            break
        standing.ceiling = {name: ceilings.of(queue, name) for name in state.nodes.total}
    return found


class Wait(NamedTuple):
    gang: Gang
    reason: Reason
    since: float


def waits(waitlist: Waitlist) -> list[Wait]:
    """The gangs that were tried and lack their minimum. One that ran waits since its oldest unplaced pod."""
    found = []
    for gang, blocker in waitlist.blockers.items():
        if gang.reserves or (gang.whole and gang.counted.total() >= gang.min_member):
            continue
        if gang.group and not gang.ran:
            found.append(Wait(gang, blocker.reason, gang.created))
        elif tasks := gang.having(*_UNPLACED):
            found.append(Wait(gang, blocker.reason, min(task.pod.created for task in tasks)))
    return found


def gpu_resources(state: State) -> list[str]:
    """Whole GPUs, such as nvidia.com/gpu and amd.com/gpu."""
    return [name for name in state.nodes.total if name.endswith("/gpu")]


def stranded_gpus(state: State, waiting: Iterable[Wait], resource: str) -> int:
    """Free GPUs on nodes that have room for none of the GPU pods that wait for room."""
    gangs = (wait.gang for wait in waiting if wait.reason is Reason.UNSCHEDULABLE)
    shapes = {task.shape for gang in gangs for task in gang.tasks.get(Status.PENDING, ())}
    if not (requests := {tuple(shape.request.items()) for shape in shapes if resource in shape.request}):
        return 0
    nodes = state.nodes
    free = nodes.allocatable[resource] - nodes.used[resource]
    rows = np.flatnonzero(nodes.present & (free > 0))
    for request in requests:
        if not rows.size:
            break
        short = [nodes.allocatable[name][rows] - nodes.used[name][rows] < n for name, n in request]
        rows = rows[np.any(short, axis=0)]
    return int(free[rows].sum())


class GpuSeconds:
    """Integrates the GPUs that each queue's own pods and Reservations have."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._epochs = (-1, -1, -1)
        self._since = 0.0
        self._books: dict[tuple[QueueState, str], tuple[float, int]] = {}

    def advance(self, now: float) -> None:
        """Call after every step. `now` never falls."""
        state = self._state
        if (epochs := (state.shares_epoch, state.queues_epoch, state.nodes.epoch)) == self._epochs:
            return
        books, elapsed, self._books = self._books, now - self._since, {}
        self._epochs, self._since = epochs, now
        # A total outlasts the last GPU node, which an autoscaler may bring back.
        for name in {*gpu_resources(state), *(name for _, name in books)}:
            for queue in state.queues.values():
                if queue.object:
                    total, held = books.get((queue, name), (0.0, 0))
                    holds = queue.allocated.get(name, 0) - queue.promised.get(name, 0)
                    self._books[queue, name] = total + held * elapsed, holds

    def totals(self, now: float) -> Iterator[tuple[str, str, float]]:
        """By queue and resource."""
        self.advance(now)
        for (queue, name), (total, held) in self._books.items():
            yield queue.name, name, total + held * (now - self._since)
