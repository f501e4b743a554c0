"""A victim is off its queue's books before it is deleted, and the deletion may yet be refused."""

from collections.abc import Iterable, Iterator

from pumice.api import keys
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.state import State
from pumice.scheduler.waiting.waitlist import Waitlist


class Pause:
    """Keeps the claimant, and whoever is under a capability with a victim, from being placed meanwhile."""

    def __init__(self, state: State, claimant: Gang, queues: Iterable[QueueState]) -> None:
        self._state = state
        self._claimant = claimant
        self._capped = {above for queue in set(queues) for above in self._path(queue) if above.capability}
        self._paused: dict[Gang, None] = {}
        state.pauses[self] = None
        self._mark(claimant)

    def apply(self, waitlist: Waitlist) -> None:
        for leader in list(waitlist.awake):
            gang: Gang | None = leader
            while gang and self._affects(gang):
                self._mark(gang)
                gang = waitlist.wake_follower(gang)  # Or the next of its line would have its turn.

    def end(self) -> None:
        state = self._state
        del state.pauses[self]
        for gang in self._paused:
            state.asking.pop(gang, None)
            if state.gangs.get(gang.key) is gang:
                state.woken[gang] = None

    def _affects(self, gang: Gang) -> bool:
        return gang is self._claimant or bool(self._capped and self._capped & set(self._path(gang.queue)))

    def _mark(self, gang: Gang) -> None:
        """Whoever ends another's mark wakes the gang, which is then marked again before any cycle."""
        if gang not in self._state.asking:
            self._state.asking[gang] = self._paused[gang] = None

    def _path(self, queue: QueueState | None) -> Iterator[QueueState]:
        seen = set()
        while queue and queue.object and queue not in seen:
            seen.add(queue)
            yield queue
            queue = self._state.queues.get(queue.object.spec.parent or keys.ROOT_QUEUE)
