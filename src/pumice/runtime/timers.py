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
        self._order = itertools.count()

    def get(self, key: K) -> float | None:
        return self._deadlines.get(key)

    def set(self, key: K, deadline: float) -> None:
        if self._deadlines.get(key) == deadline:
            return
        self._deadlines[key] = deadline
        heapq.heappush(self._heap, (deadline, next(self._order), key))
        # Replaced deadlines stay in the heap, and would pile up behind a far one.
        if len(self._heap) > 2 * len(self._deadlines) + 64:
            self._heap = sorted((time, next(self._order), of) for of, time in self._deadlines.items())

    def no_later(self, key: K, deadline: float) -> None:
        self.set(key, min(deadline, self._deadlines.get(key, deadline)))

    def cancel(self, key: K) -> None:
        self._deadlines.pop(key, None)

    def next(self) -> float | None:
        while self._heap and self._deadlines.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def pop_due(self, now: float) -> Iterator[K]:
        while (deadline := self.next()) is not None and deadline <= now:
            key = heapq.heappop(self._heap)[2]
            del self._deadlines[key]
            yield key


def earliest(*deadlines: float | None) -> float | None:
    return min((deadline for deadline in deadlines if deadline is not None), default=None)
