"""The reconcile loop: one chain at a time for each key, and never from a cache that lacks its writes."""

import logging
from dataclasses import dataclass
from typing import Any, cast

from pumice.api.effects import Chain, Failure, Result, WakeAt
from pumice.api.meta import Key
from pumice.runtime.component import Controller, HasStartupKeys
from pumice.runtime.store import Change, Store
from pumice.runtime.timers import Timers

log = logging.getLogger(__name__)

_FIRST_RETRY = 0.05
_SLOWEST_RETRY = 30.0
_SLOWEST_RETRY_AFTER_NEWS = 1.0
_MOST_CHAINS_A_SECOND = 100


@dataclass(slots=True)
class _Streak:
    """Consecutive failures of one key."""

    failure: Failure | None
    delay: float
    retry_at: float
    news_at: float
    """When a change to the key's objects may cut the wait short."""


class Runner:
    def __init__(self, controller: Controller, store: Store) -> None:
        self.controller = controller
        self.name = controller.name
        self.kinds = controller.kinds
        self._store = store
        self._dirty: dict[Key, None] = {}
        self._busy: set[Key] = set()
        self._unobserved: dict[Key, Result] = {}
        self._streaks: dict[Key, _Streak] = {}
        self._timers = Timers[Key]()
        self._second = 0
        self._chains_in_second: dict[Key, int] = {}
        if isinstance(controller, HasStartupKeys):
            self._dirty = dict.fromkeys(controller.startup_keys)

    def touch(self, key: Key) -> None:
        """Reconcile this key soon. A busy key is reconciled anyway when its writes show."""
        if key not in self._busy:
            self._dirty[key] = None

    def observe(self, change: Change[Any], now: float) -> None:
        for key in self.controller.observe(change):
            self.touch(key)

    def settle(self, result: Result, now: float) -> None:
        key = cast(Key, result.chain.key)
        self._unobserved[key] = result
        if result.failure:
            self._back_off(key, result.failure, now)
        else:
            self._streaks.pop(key, None)

    def step(self, now: float) -> list[Chain]:
        if self._unobserved:
            self._release_observed()
        if (deadline := self._timers.next()) is not None and deadline <= now:
            for key in self._timers.pop_due(now):
                self.touch(key)
        if not self._dirty:
            return []
        if int(now) != self._second:
            self._second, self._chains_in_second = int(now), {}
        dirty, self._dirty = self._dirty, {}
        return [chain for key in dirty if (chain := self._reconcile(key, now))]

    def due(self) -> float | None:
        return 0 if self._dirty else self._timers.next()

    def _release_observed(self) -> None:
        for key in [key for key, result in self._unobserved.items() if self._shows(result)]:
            del self._unobserved[key]
            self._busy.remove(key)
            if streak := self._streaks.get(key):
                self._timers.no_later(key, streak.retry_at)
            else:
                self._dirty[key] = None

    def deadlines(self) -> list[float]:
        return self._timers.deadlines()

    def _reconcile(self, key: Key, now: float) -> Chain | None:
        streak = self._streaks.get(key)
        if streak and now < streak.news_at:
            self._timers.no_later(key, streak.news_at)
            return None
        # Someone may undo each write, as the garbage collector does while an owner's deletion is unseen.
        if (chains := self._chains_in_second.get(key, 0)) >= _MOST_CHAINS_A_SECOND:
            self._timers.no_later(key, self._second + 1)
            return None
        self._timers.cancel(key)
        try:
            effects = self.controller.reconcile(key, now, streak.failure if streak else None)
        except Exception:
            # One object that trips a bug must not stop the others.
            log.exception("%s could not reconcile %s", self.name, key)
            self._timers.set(key, self._back_off(key, None, now).retry_at)
            return None
        steps = []
        for effect in effects:
            if isinstance(effect, WakeAt):
                self._timers.no_later(key, effect.time)
            else:
                steps.append(effect)
        if not steps:
            self._streaks.pop(key, None)
            return None
        self._busy.add(key)
        self._chains_in_second[key] = chains + 1
        return Chain(self.name, key, steps)

    def _back_off(self, key: Key, failure: Failure | None, now: float) -> _Streak:
        before = self._streaks.get(key)
        delay = min(2 * before.delay, _SLOWEST_RETRY) if before else _FIRST_RETRY
        streak = _Streak(failure, delay, now + delay, now + min(delay, _SLOWEST_RETRY_AFTER_NEWS))
        self._streaks[key] = streak
        return streak

    def _shows(self, result: Result) -> bool:
        """Whether the cache has caught up with everything that a chain wrote."""
        versions = self._store.versions
        for kind, version in result.versions.items():
            if versions.get(kind, version) < version:
                return False
        while result.deleted:
            target = result.deleted[-1]
            cached = self._store[type(target)].get(target.key)
            if cached and cached.uid == target.uid and not cached.terminating:
                return False
            result.deleted.pop()
        return True
