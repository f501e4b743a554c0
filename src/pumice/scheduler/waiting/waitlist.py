"""Gangs that failed wait here until something happens that could help them."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.runtime.timers import Timers
from pumice.scheduler.protocols import SortKey
from pumice.scheduler.reasons import Blocker, Condition
from pumice.scheduler.state.gangs import Gang

RETRY_REGARDLESS = 60.0
_BEAT = 5.0
"""Vain retries fall in with this, so that gangs which came at different times share their checks."""


class Place(NamedTuple):
    """Where a gang stands among those that would fail whenever it does."""

    line: Hashable
    order: SortKey


@dataclass(slots=True)
class _Line:
    until: Condition | None = None
    """Of the one that failed last."""
    members: list[tuple[SortKey, Gang]] = field(default_factory=list)


class Waitlist:
    def __init__(self) -> None:
        self.blockers: dict[Gang, Blocker] = {}
        """Why each gang failed last. It stays while the gang awaits its next try."""
        self.awake: dict[Gang, None] = {}
        self.retry_regardless = RETRY_REGARDLESS
        self._parked: dict[Condition | None, dict[Gang, None]] = {}
        self._lines: dict[Hashable, _Line] = {}
        """Like gangs, in order. There may be any number, so they are woken one by one."""
        self._places: dict[Gang, Place] = {}
        self._leaders: dict[Gang, Hashable] = {}
        """Woken from a line, whose next gang may follow."""
        self._helped_by_arrivals: dict[Gang, None] = {}
        self._retries = Timers[Gang]()

    def park(self, gang: Gang, blocker: Blocker, now: float, place: Place | None = None) -> None:
        if place and self._leaders.get(gang) == place.line:
            del self._leaders[gang]  # Its miss speaks for those behind it.
        self.remove(gang)
        self.blockers[gang] = blocker
        if place:
            self._places[gang] = place
            line = self._lines.setdefault(place.line, _Line())
            line.until = blocker.until
            insort(line.members, (place.order, gang))
        else:
            self._parked.setdefault(blocker.until, {})[gang] = None
        if blocker.arrivals_help:
            self._helped_by_arrivals[gang] = None
        latest = now + self.retry_regardless
        self._retries.set(gang, min(blocker.retry_at or latest, latest))

    def remove(self, gang: Gang) -> None:
        self._unpark(gang)
        self.blockers.pop(gang, None)
        self._retire(gang)

    def wake(self, gang: Gang) -> None:
        self._unpark(gang)
        self.awake[gang] = None
        if gang in self._leaders:
            self.wake_follower(gang)  # It may have changed, and speaks for its line no more.

    def set_aside(self, gang: Gang) -> None:
        """Nothing is to wake it. Why it failed last stays, so that a retry causes no write."""
        self._unpark(gang)
        self._retire(gang)

    def wake_due(self, now: float, in_vain: Callable[[Gang, Place], bool]) -> None:
        for gang in list(self._retries.pop_due(now)):
            if (place := self._places.get(gang)) and in_vain(gang, place):
                gang.failures += 1
                self._retries.set(gang, now - now % _BEAT + self.retry_regardless)
            else:
                self.wake(gang)

    def wake_helped(self, *, everything: bool, freed: bool, arrived: bool) -> None:
        helped: list[Gang] = []
        if everything or freed:
            for condition, gangs in self._parked.items():
                if everything or condition is None or condition.met():
                    helped += gangs
        if everything:
            helped += self._places
        if arrived:
            untils = {gang: self.blockers[gang].until for gang in self._helped_by_arrivals}
            met = {until: until is None or until.met() for until in set(untils.values())}
            helped += [gang for gang, until in untils.items() if met[until]]
        for gang in helped:
            self.wake(gang)
        for key in list(self._lines) if freed else ():
            self._wake_first(key)

    def wake_follower(self, gang: Gang) -> Gang | None:
        """The gang has had its turn. Wake the next of its line, if there is room for that one too."""
        return self._wake_first(self._leaders.pop(gang, None))

    def due(self) -> float | None:
        return 0 if self.awake else self._retries.next()

    def _wake_first(self, key: Hashable) -> Gang | None:
        if not (line := self._lines.get(key)) or (line.until and not line.until.met()):
            return None
        self.wake(first := line.members[0][1])
        self._leaders[first] = key
        return first

    def _retire(self, gang: Gang) -> None:
        self.awake.pop(gang, None)
        if gang in self._leaders:
            self.wake_follower(gang)  # It has left its line for a reason of its own, and must not hold it up.

    def _unpark(self, gang: Gang) -> None:
        if gang in self._places:
            place = self._places.pop(gang)
            members = self._lines[place.line].members
            del members[bisect_left(members, (place.order,))]
            if not members:
                del self._lines[place.line]
        elif (blocker := self.blockers.get(gang)) and gang in self._parked.get(blocker.until, ()):
            del self._parked[blocker.until][gang]
            if not self._parked[blocker.until]:
                del self._parked[blocker.until]
        self._helped_by_arrivals.pop(gang, None)
        self._retries.cancel(gang)
