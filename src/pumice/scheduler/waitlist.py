"""Gangs that failed wait here until something happens that could help them."""

from bisect import bisect_left, insort

from pumice.runtime.timers import Timers
from pumice.scheduler.protocols import SortKey
from pumice.scheduler.reasons import Blocker, Condition
from pumice.scheduler.state.gangs import Gang, QueueState

RETRY_REGARDLESS = 60.0

_Line = tuple[Condition, QueueState]


class Waitlist:
    def __init__(self) -> None:
        self.blockers: dict[Gang, Blocker] = {}
        """Why each gang failed last. It stays while the gang awaits its next try."""
        self.awake: dict[Gang, None] = {}
        self.retry_regardless = RETRY_REGARDLESS
        self._parked: dict[Condition | None, dict[Gang, None]] = {}
        self._lines: dict[_Line, list[tuple[SortKey, Gang]]] = {}
        """Gangs that await admission, in order. There may be any number, so they are woken one by one."""
        self._places: dict[Gang, tuple[_Line, SortKey]] = {}
        self._leaders: dict[Gang, _Line] = {}
        """Woken from a line, whose next gang may follow."""
        self._helped_by_arrivals: dict[Gang, None] = {}
        self._retries = Timers[Gang]()

    def park(self, gang: Gang, blocker: Blocker, now: float, place: SortKey | None = None) -> None:
        """With a `place`, it stands in line with those of its queue that await the same condition."""
        self.remove(gang)
        self.blockers[gang] = blocker
        if place and blocker.until:
            self._places[gang] = (line := (blocker.until, gang.queue)), place
            insort(self._lines.setdefault(line, []), (place, gang))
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

    def set_aside(self, gang: Gang) -> None:
        """Nothing is to wake it. Why it failed last stays, so that a retry causes no write."""
        self._unpark(gang)
        self._retire(gang)

    def wake_helped(self, now: float, *, everything: bool, freed: bool, arrived: bool) -> None:
        helped = list(self._retries.pop_due(now))
        if everything or freed:
            for condition, gangs in self._parked.items():
                if everything or condition is None or condition.met():
                    helped += gangs
            for line, members in self._lines.items():
                if everything:
                    helped += [gang for _, gang in members]
                elif line[0].met():
                    helped.append(leader := members[0][1])
                    self._leaders[leader] = line
        if arrived:
            untils = {gang: self.blockers[gang].until for gang in self._helped_by_arrivals}
            met = {until: until is None or until.met() for until in set(untils.values())}
            helped += [gang for gang, until in untils.items() if met[until]]
        for gang in helped:
            self.wake(gang)

    def wake_follower(self, gang: Gang) -> Gang | None:
        """The gang has had its turn. Wake the next of its line, if there is room for that one too."""
        line = self._leaders.pop(gang, None)
        if not (line and line in self._lines and line[0].met()):
            return None
        self.wake(follower := self._lines[line][0][1])
        self._leaders[follower] = line
        return follower

    def due(self) -> float | None:
        return 0 if self.awake else self._retries.next()

    def _retire(self, gang: Gang) -> None:
        self.awake.pop(gang, None)
        if gang in self._leaders:
            self.wake_follower(gang)  # It has left without a turn, and must not hold up its line.

    def _unpark(self, gang: Gang) -> None:
        if gang in self._places:
            line, place = self._places.pop(gang)
            members = self._lines[line]
            del members[bisect_left(members, (place,))]
            if not members:
                del self._lines[line]
        elif (blocker := self.blockers.get(gang)) and gang in self._parked.get(blocker.until, ()):
            del self._parked[blocker.until][gang]
            if not self._parked[blocker.until]:
                del self._parked[blocker.until]
        self._helped_by_arrivals.pop(gang, None)
        self._retries.cancel(gang)
