"""The loop of the one thread that owns the core."""

import math
import time
from collections.abc import Callable

from pumice.api.effects import Chain
from pumice.live.watching.inbox import Inbox
from pumice.runtime.core import Core

_SHORTEST_REST = 0.01
_LONGEST_REST = 0.1
_REST_PER_STEP = 5
# Deadlines are on the wall clock, which may jump while the thread sleeps.
_LONGEST_SLEEP = 60.0


class Pulse:
    """Tells a core that is stuck from one that is idle."""

    def __init__(self) -> None:
        self.busy_since: float | None = None

    @property
    def busy_for(self) -> float:
        since = self.busy_since
        return 0 if since is None else time.monotonic() - since


def decide(core: Core, inbox: Inbox, hand_over: Callable[[list[Chain], float], None], pulse: Pulse) -> None:
    """Run until the inbox closes. `hand_over` gets each step's chains and how long that step took."""
    timeout: float | None = 0
    while (letters := inbox.take(timeout)) is not None:
        pulse.busy_since = time.monotonic()
        now = time.time()
        for letter in letters:
            if callable(letter):
                letter()
            else:
                core.receive(letter, now)
        del letters
        started = time.perf_counter()
        chains = core.step(time.time())
        took = time.perf_counter() - started
        hand_over(chains, took)
        del chains

        # Resting after a step, not before it, gathers a flood into batches and delays no lone input.
        due = core.due()
        pulse.busy_since = None
        rest = min(max(_SHORTEST_REST, _REST_PER_STEP * took), _LONGEST_REST)
        time.sleep(max(0, min(rest, (math.inf if due is None else due) - time.time())))
        timeout = None if due is None else min(max(0, due - time.time()), _LONGEST_SLEEP)
