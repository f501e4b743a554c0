"""Decides which request goes next when the API server is the bottleneck."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pumice.api.effects import Lane
from pumice.kube.errors import ApiError, EvictionRefused

Send = Callable[[], Awaitable[None]]

_LOWER_LANES: tuple[Lane, ...] = tuple(lane for lane in Lane if lane is not Lane.BIND)
_THROTTLED_ATTEMPTS = 10
_LONGEST_PAUSE = 60.0


@dataclass(frozen=True, slots=True)
class Pace:
    in_flight: int = 32
    lower_in_flight: int = 24
    """Other lanes stop short of the limit, so that a bind never waits behind slow reports."""
    bind_gap: float = 0.25
    """For this long after binds had to queue, more are expected, and reports and events wait."""
    patience: float = 10.0
    share: int = 10
    """One request in so many goes to a lane that has waited past its patience."""


@dataclass(slots=True)
class _Waiting:
    lane: Lane
    send: Send
    since: float
    done: asyncio.Future[Exception | None]
    attempts: int = 0


class Lanes:
    def __init__(self, pace: Pace | None = None) -> None:
        self._pace = pace or Pace()
        self._loop = asyncio.get_running_loop()
        self._queues: dict[Lane, deque[_Waiting]] = {lane: deque() for lane in Lane}
        self._running: set[asyncio.Task[None]] = set()
        self._turns = itertools.cycle(_LOWER_LANES)
        self._since_share = 0
        self._paused_until = 0.0
        self._held_until = 0.0
        self._alarm: asyncio.TimerHandle | None = None

    def depth(self, lane: Lane) -> int:
        return len(self._queues[lane])

    def submit(self, lane: Lane, send: Send) -> asyncio.Future[Exception | None]:
        """Queue a request. The future's result is what it raised, if anything."""
        waiting = _Waiting(lane, send, self._loop.time(), self._loop.create_future())
        if not self._queues[lane]:
            # Not at once: binds that were decided in the same step are still to be submitted.
            self._loop.call_soon(self._fill)
        self._queues[lane].append(waiting)
        return waiting.done

    async def close(self) -> None:
        """Give up whatever is queued or under way."""
        for queue in self._queues.values():
            queue.clear()
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _fill(self) -> None:
        now = self._loop.time()
        if now < self._paused_until:
            self._wake_at(self._paused_until)
            return
        while len(self._running) < self._pace.in_flight and (lane := self._next_lane(now)) is not None:
            self._running.add(self._loop.create_task(self._run(self._queues[lane].popleft())))
        if self._queues[Lane.BIND]:
            self._held_until = now + self._pace.bind_gap
        elif now < self._held_until:
            self._wake_at(self._held_until)

    def _next_lane(self, now: float) -> Lane | None:
        if self._since_share + 1 >= self._pace.share:
            for lane in itertools.islice(self._turns, len(_LOWER_LANES)):
                if (queue := self._queues[lane]) and now - queue[0].since > self._pace.patience:
                    self._since_share = 0
                    return lane
        for lane, queue in self._queues.items():
            if queue and self._may_go(lane, now):
                self._since_share += 1
                return lane
        return None

    def _may_go(self, lane: Lane, now: float) -> bool:
        if lane is Lane.BIND:
            return True
        # The next binds may be of pods that have yet to be created, so control does not wait for them.
        held = lane is not Lane.CONTROL and now < self._held_until
        return not held and len(self._running) < self._pace.lower_in_flight

    def _wake_at(self, when: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        # Timers are only as fine as a millisecond, and one that rang early would spin.
        self._alarm = self._loop.call_at(when + 0.001, self._fill)

    async def _run(self, waiting: _Waiting) -> None:
        failure = None
        try:
            await waiting.send()
        except Exception as error:
            failure = error
        waiting.attempts += 1
        may_retry = waiting.attempts < _THROTTLED_ATTEMPTS and not isinstance(failure, EvictionRefused)
        throttled = isinstance(failure, ApiError) and failure.status == 429 and may_retry
        if isinstance(failure, ApiError) and (throttled or (failure.status == 503 and failure.retry_after)):
            # The server limits the client, not the request, so every lane pauses.
            pause = min(failure.retry_after or 1, _LONGEST_PAUSE)
            self._paused_until = max(self._paused_until, self._loop.time() + pause)
        if throttled:
            self._queues[waiting.lane].appendleft(waiting)
        elif not waiting.done.cancelled():
            waiting.done.set_result(failure)
        self._running.discard(asyncio.current_task())
        self._fill()
