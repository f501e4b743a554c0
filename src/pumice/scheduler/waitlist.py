"""Gangs that failed wait here until something happens that could help them."""

from pumice.runtime.timers import Timers
from pumice.scheduler.reasons import Blocker, Condition
from pumice.scheduler.state.gangs import Gang

RETRY_REGARDLESS = 60.0


class Waitlist:
    def __init__(self) -> None:
        self.blockers: dict[Gang, Blocker] = {}
        """Why each gang failed last. It stays while the gang awaits its next try."""
        self.awake: dict[Gang, None] = {}
        self.retry_regardless = RETRY_REGARDLESS
        self._parked: dict[Condition | None, dict[Gang, None]] = {}
        self._helped_by_arrivals: dict[Gang, None] = {}
        self._retries = Timers[Gang]()

    def park(self, gang: Gang, blocker: Blocker, now: float) -> None:
        self.remove(gang)
        self.blockers[gang] = blocker
        self._parked.setdefault(blocker.until, {})[gang] = None
        if blocker.arrivals_help:
            self._helped_by_arrivals[gang] = None
        latest = now + self.retry_regardless
        self._retries.set(gang, min(blocker.retry_at or latest, latest))

    def remove(self, gang: Gang) -> None:
        self._unpark(gang)
        self.blockers.pop(gang, None)
        self.awake.pop(gang, None)

    def wake(self, gang: Gang) -> None:
        self._unpark(gang)
        self.awake[gang] = None

    def set_aside(self, gang: Gang) -> None:
        """Nothing is to wake it. Why it failed last stays, so that a retry causes no write."""
        self._unpark(gang)
        self.awake.pop(gang, None)

    def wake_helped(self, now: float, *, everything: bool, freed: bool, arrived: bool) -> None:
        helped = list(self._retries.pop_due(now))
        if everything or freed:
            for condition, gangs in self._parked.items():
                if everything or condition is None or condition.met():
                    helped += gangs
        if arrived:
            untils = {gang: self.blockers[gang].until for gang in self._helped_by_arrivals}
            met = {until: until is None or until.met() for until in set(untils.values())}
            helped += [gang for gang, until in untils.items() if met[until]]
        for gang in helped:
            self.wake(gang)

    def due(self) -> float | None:
        return 0 if self.awake else self._retries.next()

    def _unpark(self, gang: Gang) -> None:
        if (blocker := self.blockers.get(gang)) and gang in self._parked.get(blocker.until, ()):
            del self._parked[blocker.until][gang]
            if not self._parked[blocker.until]:
                del self._parked[blocker.until]
            self._helped_by_arrivals.pop(gang, None)
            self._retries.cancel(gang)
