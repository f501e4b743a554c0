"""The ways from a core to the API server: a perfect one, and one with faults and a log."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pumice.api.effects import (
    LARGEST_REPLY,
    Bind,
    Call,
    Chain,
    ConfirmGone,
    Delete,
    NoReply,
    Patch,
    Read,
    ReadAll,
    Record,
    Request,
    Result,
)
from pumice.api.meta import Kind
from pumice.simulator.admission import Refused
from pumice.simulator.faults import Faults
from pumice.simulator.invariants import Invariants
from pumice.simulator.process import Agenda
from pumice.simulator.requests import perform
from pumice.simulator.server import ApiServer

_UNREACHABLE = NoReply("cannot connect (Connection refused)")
_READS = (Read, ReadAll, ConfirmGone)


@dataclass(frozen=True, slots=True)
class Write:
    time: float
    component: str
    effect: Request | Record
    status: int
    """200, the status of the refusal, or 0 if the reply was lost."""


@dataclass(frozen=True, slots=True)
class Event:
    time: float
    source: str
    reason: str
    message: str
    warning: bool


@dataclass(frozen=True, slots=True)
class Response:
    """What a simulated extender answers."""

    body: bytes
    status: int = 200
    delay: float = 0.0


@dataclass(slots=True)
class Landing:
    request: Request
    chain: Chain
    orphaned: bool = False
    """Its sender has died."""


class Crash(Exception):
    """Pumice dies here, and all that it has under way with it."""


class PerfectLink:
    def __init__(self, server: ApiServer) -> None:
        self._server = server

    def lag(self, kind: Kind) -> float:
        return 0

    def delay(self) -> float:
        return 0

    def send(self, effect: Request | Record, result: Result) -> None:
        if not isinstance(effect, Record):
            perform(self._server, effect, result)

    def call(self, call: Call) -> tuple[float, bytes | NoReply]:
        return 0, _UNREACHABLE


class FaultyLink:
    """Pumice's link. It outlives crashes, and so does its log."""

    def __init__(self, server: ApiServer, invariants: Invariants, faults: Faults, keep_log: bool) -> None:
        self.refuse: Callable[[Request], int | None] | None = None
        """Answers the requests that it chooses with an HTTP status. With 0, the reply is lost instead."""
        self.extender: Callable[[Call], Response] | None = None
        self.writes: list[Write] = []
        self.events: dict[str, list[Event]] = defaultdict(list)
        """By the UID of what they are about."""
        self.injected: Counter[str] = Counter()
        """The faults that did happen, by kind."""
        self.landing: Landing | None = None
        """The request that is being carried out, for those who watch the API server."""
        self.late = Agenda[Landing]()
        self._server = server
        self._invariants = invariants
        self._keep_log = keep_log
        self._sent = 0
        self.inject(faults)

    def inject(self, faults: Faults) -> None:
        """Replace the faults from now on."""
        self.faults = faults
        self._random = random.Random(faults.seed)
        self._lags: dict[Kind, float] = {}
        self._crash_before = faults.crash_before_write
        self._invariants.staleness = max(self._invariants.staleness, faults.staleness)

    def lag(self, kind: Kind) -> float:
        if not self.faults.watch_lag:
            return 0
        # Each kind has a pace of its own, so that one cache can be steadily ahead of another.
        if kind not in self._lags:
            self._lags[kind] = self._random.uniform(0, self.faults.watch_lag)
        return self._random.uniform(0, self._lags[kind])

    def delay(self) -> float:
        return self._random.uniform(0, self.faults.write_delay) if self.faults.write_delay else 0

    def send(self, effect: Request | Record, result: Result) -> None:
        if isinstance(effect, _READS):
            self._request(effect, result)
            return
        if self._sent + 1 == self._crash_before or self._happens(self.faults.crashes / 2):
            self._crash_before = None if self._sent + 1 == self._crash_before else self._crash_before
            if not isinstance(effect, Record) and self._happens(self.faults.orphaned_writes):
                self._postpone(Landing(effect, result.chain, orphaned=True), self.faults.downtime)
            raise Crash
        self._sent += 1
        refusal = None
        try:
            if isinstance(effect, Record):
                self._record(effect, result.chain.component)
            else:
                self._request(effect, result)
        except Refused as error:
            refusal = error
            self._invariants.failed(effect)
        if self._keep_log:
            status = refusal.status if refusal else 200
            self.writes.append(Write(self._server.now, result.chain.component, effect, status))
        if self._sent == self.faults.crash_after_write or self._happens(self.faults.crashes / 2):
            raise Crash
        if refusal:
            raise refusal

    def land_late_writes(self) -> None:
        for landing in self.late.pop_due(self._server.now):
            with suppress(Refused):
                self._land(landing, Result(landing.chain))

    def orphan_late_writes(self) -> None:
        for landing in self.late:
            landing.orphaned = True

    def call(self, call: Call) -> tuple[float, bytes | NoReply]:
        if not self.extender:
            return 0, _UNREACHABLE
        response = self.extender(call)
        if response.delay > call.timeout:
            return call.timeout, NoReply.late(call)
        if response.status != 200:
            return response.delay, NoReply.refused(response.status)
        too_large = call.read_reply and len(response.body) > LARGEST_REPLY
        return response.delay, NoReply.too_large() if too_large else response.body

    def _record(self, record: Record, component: str) -> None:
        if self._keep_log:
            source = component.partition("/")[0]
            event = Event(self._server.now, source, record.reason, record.message, record.warning)
            self.events[record.target.uid].append(event)

    def _request(self, request: Request, result: Result) -> None:
        status = self._fault(request)
        if status:
            self.injected[f"HTTP {status}"] += 1
            raise Refused(status, "the simulator refused this request")
        landing = Landing(request, result.chain)
        if not isinstance(request, _READS) and self._happens(self.faults.late_writes):
            self._postpone(landing)
            raise Refused(0, "the simulator holds this request up")
        self._land(landing, result if status is None else Result(result.chain))
        if status == 0:
            self.injected["lost reply"] += 1
            raise Refused(0, "the simulator lost the reply")

    def _postpone(self, landing: Landing, least: float = 0) -> None:
        self.injected["orphaned write" if landing.orphaned else "late write"] += 1
        self.late.add(landing, self._server.now + least + self._random.uniform(0, self.faults.lateness))

    def _land(self, landing: Landing, result: Result) -> None:
        if isinstance(request := landing.request, Delete):
            self._invariants.deleting(request)
        # The new leader cannot know of an orphaned bind, so that counts as a stranger's.
        self._invariants.binding = isinstance(request, Bind) and not landing.orphaned
        self.landing = landing
        try:
            perform(self._server, request, result)
        finally:
            self._invariants.binding, self.landing = False, None

    def _fault(self, request: Request) -> int | None:
        if self.refuse and (status := self.refuse(request)) is not None:
            return status
        if self._happens(self.faults.server_errors):
            return 503
        if self._happens(self.faults.throttling):
            return 429
        guarded = isinstance(request, Bind) or (isinstance(request, Patch) and request.guarded)
        if guarded and self._happens(self.faults.conflicts):
            return 409
        return 0 if self._happens(self.faults.lost_replies) else None

    def _happens(self, rate: float) -> bool:
        return rate > 0 and self._random.random() < rate
