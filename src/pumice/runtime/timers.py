"""At most one deadline for each key."""

import heapq
import itertools
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Timers(Generic[K]):
    def __init__(self) -> None:
        self._deadlines: dict[K, float] = {}
        self._heap: list[tuple[float, int, K]] = []
        """Its first entry is always a deadline that holds."""
        self._order = itertools.count()

    def get(self, key: K) -> float | None:
        return self._deadlines.get(key)

    def deadlines(self) -> list[float]:
        return list(self._deadlines.values())

    def set(self, key: K, deadline: float) -> None:
        if self._deadlines.get(key) == deadline:
            return
        self._deadlines[key] = deadline
        heapq.heappush(self._heap, (deadline, next(self._order), key))
        # Replaced deadlines stay in the heap, and would pile up behind a far one.
        if len(self._heap) > 2 * len(self._deadlines) + 64:
            self._heap = sorted((time, next(self._order), of) for of, time in self._deadlines.items())
        self._drop_stale()

    def no_later(self, key: K, deadline: float) -> None:
        self.set(key, min(deadline, self._deadlines.get(key, deadline)))

    def cancel(self, key: K) -> None:
        if self._deadlines.pop(key, None) is not None:
            self._drop_stale()

    def next(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def pop_due(self, now: float) -> Iterator[K]:
        while self._heap and self._heap[0][0] <= now:
            self.cancel(key := self._heap[0][2])
            yield key

    def _drop_stale(self) -> None:
        while self._heap and self._deadlines.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)


def earliest(*deadlines: float | None) -> float | None:
    first = None
    for deadline in deadlines:
        if deadline is not None and (first is None or deadline < first):
            first = deadline
    return first
