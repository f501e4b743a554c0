"""The way from the event loop to the thread that owns the core."""

import threading
from collections.abc import Callable, Iterable

from pumice.api.inputs import Input, Listed, Seen
from pumice.api.meta import Kind

Letter = Input | Callable[[], None]


class Inbox:
    """Keeps only the latest event for each object, so a slow core costs neither memory nor stale work.

    That event takes the place of the object's first one. A deletion therefore stays ahead of the creation
    of a namesake, which has another UID.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._letters: list[Letter] = []
        self._places: dict[tuple[Kind, str], int] = {}
        self._closed = False

    def __len__(self) -> int:
        return len(self._letters)

    def put(self, letters: Iterable[Letter]) -> None:
        with self._changed:
            for letter in letters:
                if isinstance(letter, Seen):
                    place = self._places.setdefault((letter.kind, letter.object.uid), len(self._letters))
                    if place < len(self._letters):
                        self._letters[place] = letter
                        continue
                elif isinstance(letter, Listed):
                    # A later event must not move ahead of the list, which would undo it.
                    self._places = {key: at for key, at in self._places.items() if key[0] is not letter.kind}
                self._letters.append(letter)
            self._changed.notify()

    def take(self, timeout: float | None) -> list[Letter] | None:
        """Wait for letters and take them all. Returns none at the timeout, and None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._letters or self._closed, timeout)
            letters, self._letters, self._places = self._letters, [], {}
            return None if self._closed else letters

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
