"""Between placement and Binding: plugins that must hear from outside first, while the room stays held."""

from collections.abc import Callable

from pumice.runtime.errands import Errand
from pumice.scheduler.binding.binder import Binder
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.eligibility import gang_obstacle
from pumice.scheduler.waiting.quarantine import failed_with


def can_start(gang: Gang, placement: Placement) -> bool:
    """Whether what is left of a batch may be bound. Broken sub-groups give up their room."""
    grouping = placement.tiers.grouping
    for task in gang.having(Status.PLACED):
        if grouping.short_sub_group(task):
            placement.state.move(task, Status.PENDING)
    return bool(gang.count(Status.PLACED) and grouping.ready(gang) and not gang_obstacle(gang))


class Clearance:
    """`done` hears when a gang's clearance is over, and why if some of it was refused."""

    def __init__(self, state: State, binder: Binder, done: Callable[[Gang, Blocker | None], None]) -> None:
        self.under_way: dict[Gang, Errand[None]] = {}
        self._state = state
        self._binder = binder
        self._done = done

    def bind(self, gang: Gang, tasks: list[Task], placement: Placement) -> None:
        """At once, unless a plugin has to clear them."""
        if not gang.reserves and any(plugin.must_clear(gang, tasks) for plugin in placement.tiers.clearers):
            self.under_way[gang] = self._clear(gang, gang.queue, placement)
            self._state.errands.start(self.under_way[gang])
        else:
            for task in tasks:
                self._binder.bind(task)

    def awaits_answer(self, gang: Gang) -> bool:
        """Such a gang is not tried."""
        return gang in self.under_way or gang in self._state.asking

    def cancel(self) -> None:
        """The plugins are about to be replaced."""
        for gang, errand in list(self.under_way.items()):
            self._state.errands.cancel(errand)
            self._end(gang, None, bind=False)

    def _clear(self, gang: Gang, queue: QueueState, placement: Placement) -> Errand[None]:
        def stands() -> bool:
            return gang.queue is queue and can_start(gang, placement)  # Another queue has yet to allow it.

        blocker = None
        try:
            for plugin in placement.tiers.clearers:
                if not stands():
                    break
                if plugin.must_clear(gang, tasks := gang.having(Status.PLACED)):
                    blocker = (yield from plugin.clear(gang, tasks, placement)) or blocker
            self._end(gang, blocker, bind=stands())
        except Exception as error:
            self._end(gang, failed_with(error), bind=False)
            raise

    def _end(self, gang: Gang, blocker: Blocker | None, bind: bool) -> None:
        self.under_way.pop(gang, None)
        for task in gang.having(Status.PLACED):
            if bind:
                self._binder.bind(task)
            else:
                self._state.move(task, Status.PENDING)
        self._done(gang, blocker)
