"""Keeps `state.loads` fresh while a plugin wants it, and reports when it cannot."""

import logging
import math

from pumice.api.times import format_duration
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.load.loads import Load
from pumice.scheduler.load.settings import MetricsSettings, Source
from pumice.scheduler.load.sources import Unread, read_loads
from pumice.scheduler.state.state import State

log = logging.getLogger(__name__)

_FRESH_FOR = 300.0
_AVERAGED_OVER = 600.0


class LoadMeter:
    """Reading and expiring are separate errands, so that a read that hangs keeps nothing fresh."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._settings: MetricsSettings | None = None
        self._errands: list[Errand[None]] = []
        self._complaint = ""

    def follow(self, settings: MetricsSettings | None) -> None:
        """Call it once the plugins are built. None reads nothing."""
        loads, errands = self._state.loads, self._state.errands
        if (settings := settings if loads.wanted else None) == self._settings:
            return
        for errand in self._errands:
            errands.cancel(errand)
        if not settings or not self._settings or settings.source is not self._settings.source:
            loads.replace({})
        self._settings, self._complaint, loads.source_up = settings, "", False
        self._errands = [self._read(settings), self._expire()] if settings else []
        for errand in self._errands:
            errands.start(errand)

    def _read(self, settings: MetricsSettings) -> Errand[None]:
        state, loads = self._state, self._state.loads
        loads.interval = settings.interval
        loads.window = 0 if settings.source is Source.METRICS_API else _AVERAGED_OVER
        while True:
            asked = state.errands.now
            try:
                found = yield from read_loads(settings, state.nodes, asked)
            except Unread as error:
                loads.source_up = False
                self._complain(str(error), f"Cannot read the nodes' load from {settings.name}: {error}")
            else:
                loads.source_up = True
                self._keep_fresh({**loads.by_node, **found})
                self._report_gaps(settings)
            yield Until(lambda: False, asked + settings.interval)

    def _expire(self) -> Errand[None]:
        loads = self._state.loads
        while True:
            yield self._change_or_expiry()
            self._keep_fresh(dict(loads.by_node))

    def _change_or_expiry(self) -> Until:
        loads, epoch = self._state.loads, self._state.loads.epoch
        oldest = min((load.measured for load in loads.by_node.values()), default=None)
        # In whole seconds, or each node would have a step of its own.
        deadline = math.inf if oldest is None else math.floor(oldest + _FRESH_FOR) + 1
        return Until(lambda: loads.epoch != epoch, deadline)

    def _keep_fresh(self, found: dict[str, Load]) -> None:
        since = self._state.errands.now - _FRESH_FOR
        self._state.loads.replace({name: load for name, load in found.items() if load.measured >= since})

    def _report_gaps(self, settings: MetricsSettings) -> None:
        if missing := self._state.loads.unmeasured():
            advice = ". The label `instance` must be the node's name" * (settings.source is Source.PROMETHEUS)
            self._complain(
                "gaps",
                f"No load from the last {format_duration(_FRESH_FOR)} in {settings.name} for {len(missing)} "
                f"of {self._state.nodes.count} nodes, such as {min(missing)}{advice}",
            )
        elif self._complaint:
            self._complaint = ""
            log.info("Every node's load is known again")

    def _complain(self, cause: str, message: str) -> None:
        if cause != self._complaint:
            self._complaint = cause
            log.warning("%s. Nodes without a fresh reading are not judged by their load", message)
