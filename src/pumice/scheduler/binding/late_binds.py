"""Repairs a shared card that a former leader's late bind has overbooked. No kubelet would notice."""

from pumice.api.effects import Cause, Ground
from pumice.api.evictions import delete_and_tell, unnoted
from pumice.api.volcano.batch import Job
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_PAUSE = 2.0
"""For a pod that is only placed on the card to make way, and between tries."""
_MESSAGE = "Pod is evicted, because another scheduler process bound it to a GPU card that was taken"


def take_back(task: Task, state: State) -> Errand[None]:
    while True:
        yield Until(lambda: False, state.errands.now + _PAUSE)
        if task.status not in (Status.BOUND, Status.RUNNING) or not state.cards.overbooked(task):
            return
        notes = unnoted([task.pod], state.store[Job])
        if not (yield [*notes, *delete_and_tell(task.pod, Cause(Ground.LATE_BIND, _MESSAGE))]).failure:
            return
