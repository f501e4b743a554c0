"""The hierarchy of Queues. It may be broken: a parent can be missing, and parents can form a cycle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.volcano.scheduling import Queue


def parent_of(queue: Queue) -> str | None:
    return None if queue.name == keys.ROOT_QUEUE else queue.spec.parent or keys.ROOT_QUEUE


@dataclass(frozen=True, slots=True)
class QueueTree:
    queues: Mapping[str, Queue]
    children: Callable[[str], Mapping[str, Queue]]
    """The queues whose `parent_of` is this name."""

    def ancestors(self, queue: Queue) -> list[Queue]:
        """Nearest first. A queue in a cycle has none, so the line of one below it ends there."""
        line, cycle_at = self._climb(queue)
        return line[1:] if cycle_at is None else line[1 : cycle_at + 1]

    def cycle(self, queue: Queue) -> list[Queue]:
        """The cycle of parents that this queue is part of, if any."""
        line, cycle_at = self._climb(queue)
        return line if cycle_at == 0 else []

    def descendants(self, name: str) -> list[str]:
        family = [name]
        for member in family:
            family += [child for child in self.children(member) if child != name]
        return family[1:]

    def _climb(self, queue: Queue) -> tuple[list[Queue], int | None]:
        line, positions = [queue], {queue.name: 0}
        while parent := self.queues.get(parent_of(line[-1]) or ""):
            if parent.name in positions:
                return line, positions[parent.name]
            positions[parent.name] = len(line)
            line.append(parent)
        return line, None
