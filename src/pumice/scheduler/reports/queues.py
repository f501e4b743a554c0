"""Keeps `status.allocated` of each Queue, which includes its descendants, and its scheduling problem."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, Record, WakeAt
from pumice.api.meta import Key
from pumice.api.patches import patch_status
from pumice.api.quantity import Resources, add, format_resources, parse_resources
from pumice.api.volcano.queue_tree import parent_of
from pumice.api.volcano.scheduling import Queue
from pumice.runtime.store import Change
from pumice.scheduler.state.state import State

_EVERY = 1.0


class QueueStatus:
    kinds = (Queue,)

    def __init__(self, name: str, state: State) -> None:
        self.name = name
        self._state = state
        self._queues = state.store[Queue]
        self._children = state.store.index(Queue, parent_of)
        self._written: dict[Key, float] = {}

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        if not change.new:
            self._written.pop(change.latest.key, None)
        return ()

    def with_ancestors(self, name: str | None) -> Iterator[Key]:
        seen = set()
        while name and name not in seen:
            yield name
            seen.add(name)
            name = parent_of(self._queues[name]) if name in self._queues else None

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if self._state.pauses:
            return [WakeAt(now + 1)]  # The books leave out victims that may yet stay.
        if not (queue := self._queues.get(key)):
            return []
        if now < (allowed := self._written.get(key, 0) + _EVERY):
            return [WakeAt(allowed)]
        effects: list[Effect] = []
        allocated = {"cpu": 0, "memory": 0} | self._allocated(key)
        if not _shows(queue, allocated):
            self._written[key] = now
            body = dict.fromkeys(queue.status.allocated) | format_resources(allocated)
            effects.append(patch_status(queue, {"allocated": body}, guarded=False, lane=Lane.REPORT))
        problem, shown = self._problem(key), queue.annotations.get(keys.SCHEDULING_PROBLEM)
        if problem != shown:
            self._written[key] = now
            note = {"metadata": {"annotations": {keys.SCHEDULING_PROBLEM: problem}}}
            effects.append(Patch(queue, note, lane=Lane.REPORT))
            # Its numbers follow the size of the cluster, which is not worth an event each time.
            if problem and not shown:
                effects.append(Record(queue, "SchedulingProblem", problem, warning=True))
        return effects

    def misreported(self) -> list[Key]:
        shown = {key: queue.annotations.get(keys.SCHEDULING_PROBLEM) for key, queue in self._queues.items()}
        return [key for key, text in shown.items() if text != self._problem(key)]

    def _problem(self, name: str) -> str | None:
        """What only the scheduler can know. `pumice.dev/problem` is the Queue controller's alone."""
        quotas, queue = self._state.quotas, self._state.queues.get(name)
        if not (quotas and queue):
            return None
        return " ".join(filter(None, (quotas.fault(queue), *quotas.ignored_guarantees(queue)))) or None

    def _allocated(self, name: str) -> Resources:
        total: Resources = {}
        family, seen = [name], {name}
        for member in family:
            queue = self._state.queue(member)
            add(total, queue.allocated)
            add(total, queue.promised, -1)
            family += [child for child in self._children[member] if child not in seen]
            seen.update(self._children[member])
        return total


def _shows(queue: Queue, allocated: Resources) -> bool:
    try:
        return parse_resources(queue.status.allocated) == allocated
    except ValueError:
        return False
