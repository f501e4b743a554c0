"""One life of a core: from its first list to its crash."""

from collections.abc import Generator
from typing import Protocol

from pumice.api.effects import Chain, Failure, Record, Request, Result, Together
from pumice.api.inputs import Input, Listed, Seen
from pumice.api.meta import Kind
from pumice.runtime.core import Core
from pumice.runtime.timers import Timers, earliest
from pumice.simulator.admission import Refused
from pumice.simulator.server import ApiServer, Stored

_Run = Generator[float, None, None]


class Link(Protocol):
    """The way to the API server."""

    def lag(self, kind: Kind) -> float:
        """How late the next watch event is."""

    def delay(self) -> float:
        """How long the next request is under way."""

    def send(self, effect: Request | Record, result: Result) -> None:
        """Note the answer in `result`, or raise `Refused`."""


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
        self._lagging = Timers[_Lagging]()
        self._under_way = Timers[_Run]()
        self._poked = True

    def watch(self, stored: Stored, deleted: bool) -> None:
        if (last := self._last_arrival.get(stored.kind)) is None:
            return
        news = Seen(stored.kind, stored.object, deleted)
        if (lag := self._link.lag(stored.kind)) or last >= self._server.now:
            arrival = self._last_arrival[stored.kind] = max(last, self._server.now + lag)
            self._lagging.set(_Lagging(news), arrival)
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
        self._inbox += [late.news for late in self._lagging.pop_due(now)]
        inbox, self._inbox, self._poked = self._inbox, [], False
        for news in inbox:
            self.core.receive(news, now)
        for chain in self.core.step(now):
            self._resume(self._run(chain), now)

    def _resume(self, run: _Run, now: float) -> None:
        if (pause := next(run, None)) is not None:
            self._under_way.set(run, now + pause)

    def _run(self, chain: Chain) -> _Run:
        """Carry out a chain, yielding each time that it has to wait."""
        result = Result(chain)
        for step in chain.steps:
            effects = step.effects if isinstance(step, Together) else (step,)
            delays = [0 if isinstance(effect, Record) else self._link.delay() for effect in effects]
            waited = 0.0
            for index in sorted(range(len(effects)), key=delays.__getitem__):
                if delays[index] > waited:
                    yield delays[index] - waited
                    waited = delays[index]
                self._send(effects[index], result)
            if result.failure:
                break
        self._inbox.append(result)

    def _send(self, effect: Request | Record, result: Result) -> None:
        try:
            self._link.send(effect, result)
        except Refused as refusal:
            if not result.failure and not isinstance(effect, Record):
                result.failure = Failure(effect, refusal.status, refusal.message)


class _Lagging:
    """A watch event under way. Events do not hash, so this stands for one among the timers."""

    def __init__(self, news: Seen) -> None:
        self.news = news
