"""The undo journal. Speculation is a block, and whatever is not kept is undone, even on an exception."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import NOWHERE, Seat, Status, Task


@dataclass(slots=True)
class Attempt:
    kept: bool = False

    def keep(self) -> None:
        """Let the moves stand. An enclosing attempt can still undo them."""
        self.kept = True


class Plan:
    def __init__(self, state: State) -> None:
        self._state = state
        self._journal: list[tuple[Task, Status, int, Seat | None]] = []
        self._depth = 0

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        attempt, mark = Attempt(), len(self._journal)
        self._depth += 1
        try:
            yield attempt
        finally:
            self._depth -= 1
            while not attempt.kept and len(self._journal) > mark:
                task, status, node, seat = self._journal.pop()
                task.seat = seat
                self._state.move(task, status, node)
            if not self._depth:
                self._journal.clear()

    def move(self, task: Task, status: Status, node: int = NOWHERE) -> None:
        if self._depth:
            self._journal.append((task, task.status, task.node, task.seat))
        self._state.move(task, status, node)
