"""One life of a core: from its first list to its crash."""

import heapq
import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import Generic, Protocol, TypeVar

from pumice.api.effects import Call, Chain, Failure, NoReply, Record, Request, Result, Together
from pumice.api.inputs import Input, Listed, Seen
from pumice.api.meta import Kind
from pumice.runtime.core import Core
from pumice.runtime.timers import earliest
from pumice.simulator.admission import Refused
from pumice.simulator.server import ApiServer, Stored

T = TypeVar("T")


class Agenda(Generic[T]):
    """Things that happen later, by time and then by order of arrival."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, T]] = []
        self._order = itertools.count()

    def add(self, item: T, time: float) -> None:
        heapq.heappush(self._heap, (time, next(self._order), item))

    def __iter__(self) -> Iterator[T]:
        return (item for _, _, item in self._heap)

    def next(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def pop_due(self, now: float) -> Iterator[T]:
        while self._heap and self._heap[0][0] <= now:
            yield heapq.heappop(self._heap)[2]


class Link(Protocol):
    """The way to the API server."""

    def lag(self, kind: Kind) -> float:
        """How late the next watch event is."""

    def delay(self) -> float:
        """How long the next request is under way."""

    def send(self, effect: Request | Record, result: Result) -> None:
        """Note the answer in `result`, or raise `Refused`."""

    def call(self, call: Call) -> tuple[float, bytes | NoReply]:
        """How long the extender takes, and what comes of it."""


class Process:
    def __init__(self, core: Core, server: ApiServer, link: Link) -> None:
        self.core = core
        self._server = server
        self._link = link
        self._inbox: list[Input] = [
            Listed(kind, [stored.object for stored in server[kind].values()], server.version)
            for kind in core.kinds
        ]
        self._last_arrival = dict.fromkeys(core.kinds, 0.0)
        self._lagging = Agenda[Seen]()
        self._under_way = Agenda[Iterator[float]]()
        self._poked = True

    def watch(self, stored: Stored, deleted: bool) -> None:
        if (last := self._last_arrival.get(stored.kind)) is None:
            return
        news = Seen(stored.kind, stored.object, deleted, stored.document)
        if (lag := self._link.lag(stored.kind)) or last >= self._server.now:
            arrival = self._last_arrival[stored.kind] = max(last, self._server.now + lag)
            self._lagging.add(news, arrival)
        else:
            self._inbox.append(news)

    def poke(self) -> None:
        """Step soon: the core was changed from outside."""
        self._poked = True

    def due(self) -> float | None:
        if self._inbox or self._poked:
            return 0
        return earliest(self.core.due(), self._lagging.next(), self._under_way.next())

    def step(self, now: float) -> None:
        for run in list(self._under_way.pop_due(now)):
            self._resume(run, now)
        self._inbox += self._lagging.pop_due(now)
        inbox, self._inbox, self._poked = self._inbox, [], False
        for news in inbox:
            self.core.receive(news, now)
        for chain in self.core.step(now):
            self._resume(self._run(chain), now)

    def _resume(self, run: Iterator[float], now: float) -> None:
        if (pause := next(run, None)) is not None:
            self._under_way.add(run, now + pause)

    def _run(self, chain: Chain) -> Iterator[float]:
        """Carry out a chain, yielding each time that it has to wait."""
        result = Result(chain)
        for step in chain.steps:
            if isinstance(step, Together):
                begun = sorted(
                    ((self._begin(each, result), each) for each in step.effects), key=itemgetter(0)
                )
            else:
                begun = [(self._begin(step, result), step)]
            waited = 0.0
            for delay, effect in begun:
                if delay > waited:
                    yield delay - waited
                    waited = delay
                if not isinstance(effect, Call):
                    self._send(effect, result)
            if result.failure:
                break
        self._inbox.append(result)

    def _begin(self, effect: Request | Record | Call, result: Result) -> float:
        if isinstance(effect, Call):
            delay, result.replies[effect] = self._link.call(effect)
            return delay
        return 0 if isinstance(effect, Record) else self._link.delay()

    def _send(self, effect: Request | Record, result: Result) -> None:
        try:
            self._link.send(effect, result)
        except Refused as refusal:
            if not result.failure and not isinstance(effect, Record):
                result.failure = Failure(effect, refusal.status, refusal.message)
