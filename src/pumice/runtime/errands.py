"""Work that waits on the outside, written top to bottom as a generator, so that the core never blocks.

def label(pod: Pod) -> Errand[None]:
    result = yield [Patch(pod, ...)]
    if not result.failure:
        yield Until(lambda: "done" in pods[pod.key].labels, errands.now + 10)
"""

import logging
import math
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pumice.api.effects import Chain, Result, Step
from pumice.runtime.timers import earliest

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Until:
    """Asked at every step, so it must be cheap. The errand goes on at the deadline in any case."""

    holds: Callable[[], object]
    deadline: float


Errand = Generator[Sequence[Step] | Until, Result, T]
"""It yields the steps of a chain and is given their result, or it yields what it waits for."""


class Turns:
    """Lets so many errands in at once, in the order of asking: `with (yield from turns.take()):`."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._inside: set[object] = set()
        self._line: dict[object, None] = {}

    def take(self) -> Errand[ExitStack]:
        with ExitStack() as stack:
            self._line[ticket := object()] = None
            stack.callback(self._leave, ticket)
            self._let_in()
            if ticket not in self._inside:
                yield Until(lambda: ticket in self._inside, math.inf)
            return stack.pop_all()

    def _leave(self, ticket: object) -> None:
        self._inside.discard(ticket)
        self._line.pop(ticket, None)
        self._let_in()

    def _let_in(self) -> None:
        while self._line and len(self._inside) < self._at_once:
            self._inside.add(first := next(iter(self._line)))
            del self._line[first]


class Errands:
    """Errands run between cycles, so anything may have changed when one goes on.

    An exception ends only its errand, since a restart would meet the same object again. So an errand must
    give back what it holds, with `except` or `finally`.
    """

    def __init__(self, component: str) -> None:
        self.now = 0.0
        self._component = component
        self._ready: dict[Errand[None], Result | Exception | None] = {}
        self._waiting: dict[Errand[None], Until] = {}

    def start(self, errand: Errand[None]) -> None:
        self._ready[errand] = None

    def cancel(self, errand: Errand[None]) -> None:
        self._ready.pop(errand, None)
        self._waiting.pop(errand, None)
        errand.close()

    def settle(self, result: Result) -> None:
        self._ready[cast(Errand[None], result.chain.key)] = result

    def step(self, now: float) -> list[Chain]:
        self.now = now
        if self._waiting:
            self._wake(now)
        chains = []
        ready, self._ready = self._ready, {}
        for errand, result in ready.items():
            try:
                if isinstance(result, Exception):
                    wanted = errand.throw(result)
                else:
                    wanted = errand.send(cast(Any, result))
            except StopIteration:
                continue
            except Exception:
                log.exception("%s gave up an errand", self._component)
                continue
            if not isinstance(wanted, Until):
                chains.append(Chain(self._component, cast(Hashable, errand), wanted))
            else:
                self._waiting[errand] = wanted
        return chains

    def due(self) -> float | None:
        if not self._waiting:
            return 0 if self._ready else None
        try:
            if self._ready or any(until.holds() for until in self._waiting.values()):
                return 0
        except Exception:
            return 0  # The next step raises it inside the errand.
        return earliest(*(until.deadline for until in self._waiting.values()))

    def _wake(self, now: float) -> None:
        for errand, until in list(self._waiting.items()):
            try:
                if now < until.deadline and not until.holds():
                    continue
                self._ready[errand] = None
            except Exception as error:
                self._ready[errand] = error
            del self._waiting[errand]
