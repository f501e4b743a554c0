"""Holds a queue to its `vgpu-memory` capability, though only a card turns a percentage into memory."""

from collections import Counter

from pumice.api.quantity import Resources
from pumice.api.volcano.cards import VGPU_MEMORY, Ask
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import CHARGED, Task


def by_percentage(ask: Ask) -> bool:
    return any(want.percentage for want in ask.wants)


class Percentages:
    def __init__(self, state: State) -> None:
        self._state = state
        self._of_task: dict[Task, tuple[str, int]] = {}
        self._of_queue = Counter[str]()
        """The memory that its pods have beyond what their requests say."""

    def track(self, task: Task, ask: Ask, sign: int) -> None:
        if sign < 0:
            queue, beyond = self._of_task.pop(task, ("", 0))
            self._of_queue[queue] -= beyond
        elif task.gang and task.seat and task.status in CHARGED and by_percentage(ask):
            memory = sum(share.memory for share in task.seat.shares)
            beyond = max(memory - task.shape.request.get(VGPU_MEMORY, 0), 0)
            self._of_task[task] = task.gang.queue.name, beyond
            self._of_queue[task.gang.queue.name] += beyond

    def left(self, queue: QueueState) -> int | None:
        """None if the queue has no limit."""
        if not self._state.quotas or VGPU_MEMORY not in queue.capability:
            return None
        return (
            queue.capability[VGPU_MEMORY] - queue.allocated.get(VGPU_MEMORY, 0) - self._of_queue[queue.name]
        )

    def limit(self, queue: QueueState, request: Resources) -> Blocker | None:
        if not self._of_queue[queue.name] or (left := self.left(queue)) is None:
            return None
        if request.get(VGPU_MEMORY, 0) <= max(left, 0):
            return None
        return Blocker(
            Reason.QUOTA,
            f'Queue "{queue.name}" has too little {VGPU_MEMORY} left, counting pods that have a percentage.',
        )
