"""Finds the gang that trips a bug in a cycle and keeps it apart. A restart would only meet it again."""

import logging
from collections.abc import Callable

from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.waitlist import Waitlist

log = logging.getLogger(__name__)

RunCycle = Callable[[list[Gang], float], None]


def failed_with(error: Exception) -> Blocker:
    message = f"The scheduler failed on this gang with {type(error).__name__}; see Pumice's log."
    return Blocker(Reason.ERROR, message, Never())


class Quarantine:
    def __init__(self, state: State, waitlist: Waitlist, awaits_answer: Callable[[Gang], bool]) -> None:
        self._state = state
        self._waitlist = waitlist
        self._awaits_answer = awaits_answer
        self._suspects: set[Gang] = set()

    def run(self, cycle: RunCycle, now: float) -> dict[Gang, Blocker]:
        """Run a cycle for the awake gangs, and name those on which it failed."""
        gangs = list(self._waitlist.awake)
        apart = [gang for gang in gangs if gang in self._suspects] if self._suspects else []
        failed = self._bisect(cycle, [gang for gang in gangs if gang not in apart] if apart else gangs, now)
        for gang in apart:
            self._suspects.remove(gang)
            failed |= self._bisect(cycle, [gang], now)
        self._suspects.update(failed)
        return failed

    def forget(self, gang: Gang) -> None:
        self._suspects.discard(gang)

    def _bisect(self, cycle: RunCycle, gangs: list[Gang], now: float) -> dict[Gang, Blocker]:
        try:
            cycle(gangs, now)
            return {}
        except Exception as error:
            if not gangs:
                raise
            self._unplace(gangs)
            if len(gangs) == 1:
                # If a cycle fails without any gang too, the books are at fault, and a restart is the cure.
                cycle([], now)
                log.exception("Could not schedule %s", gangs[0].key)
                return {gangs[0]: failed_with(error)}
            log.exception("A cycle of %d gangs failed, and is run again in halves", len(gangs))
        left = [gang for gang in gangs if gang in self._waitlist.awake and not self._awaits_answer(gang)]
        left.sort(key=lambda gang: (-gang.priority, gang.created))
        half = len(left) // 2
        return self._bisect(cycle, left[:half], now) | self._bisect(cycle, left[half:], now)

    def _unplace(self, gangs: list[Gang]) -> None:
        for gang in gangs:
            for task in () if self._awaits_answer(gang) else gang.having(Status.PLACED):
                self._state.move(task, Status.PENDING)
