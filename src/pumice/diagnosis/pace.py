"""Tells the core's deadlines from its retries, so that a lull costs little and a run in virtual time ends."""

import math

from pumice.diagnosis.whatif import Trial
from pumice.runtime.runner import Runner
from pumice.scheduler.waiting.waitlist import RETRY_REGARDLESS

_LULL = 2 * RETRY_REGARDLESS
_AFTERMATH = 600.0
"""How long the last deadline is given to have an effect."""


class Pace:
    """What is set during a lull and falls due within a minute is a retry, such as the review of a hold.

    Retries grow rarer as the lull goes on. Everything else happens on time.
    """

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._lull_since = self._calm_since = self._horizon = -math.inf
        self._awaited: set[float] = set()

    def next(self, last_news: float, certain: float) -> float:
        """When to step, or infinity at rest. `certain` is when something next arrives or a pod next ends."""
        now, due = self._trial.server.now, min(self._trial.due() or math.inf, certain)
        if now - last_news < _LULL:
            return due
        deadlines = self._deadlines()
        if self._lull_since < last_news:
            self._lull_since = self._calm_since = last_news
            self._awaited = deadlines
            # A cooldown's end gets its turn, but only one round of the descheduler.
            self._horizon = max(deadlines, default=now) + _AFTERMATH
        elif now in self._awaited:
            self._calm_since = now
        self._awaited = {time for time in deadlines if time in self._awaited or time > now + RETRY_REGARDLESS}
        if certain == math.inf and due > self._horizon:
            return math.inf
        return max(due, min(certain, now + (now - self._calm_since), *self._awaited))

    def _deadlines(self) -> set[float]:
        scheduler, components = self._trial.scheduler, self._trial.core.components.values()
        return {
            *(time for each in components if isinstance(each, Runner) for time in each.deadlines()),
            *(blocker.retry_at for blocker in scheduler.waitlist.blockers.values() if blocker.retry_at),
            *scheduler.keeper.line.wakes.deadlines(),
            *scheduler.appointments(),
        } - {math.inf}
