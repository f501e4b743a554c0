"""Runs Pumice and a kubelet against the in-memory API server, jumping the clock between deadlines."""

from collections.abc import Callable

from pumice.api.times import format_time
from pumice.runtime.core import Core
from pumice.runtime.kubelet import Kubelet
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.runtime.timers import earliest
from pumice.simulator.faults import Faults
from pumice.simulator.invariants import Invariants, Violation
from pumice.simulator.links import Crash, FaultyLink, PerfectLink
from pumice.simulator.process import Process
from pumice.simulator.server import ApiServer, Stored

EPOCH = 1_767_225_600.0  # 2026-01-01T00:00:00Z
_INSTANT = 0.001
_MOST_STEPS_IN_AN_INSTANT = 2_000


class Livelock(Violation):
    """The core keeps stepping, and time does not pass."""


class Simulation:
    def __init__(
        self,
        build_core: Callable[[], Core],
        faults: Faults | None = None,
        *,
        start: float = EPOCH,
        keep_log: bool = True,
    ) -> None:
        """`build_core` is called for each start. Without `keep_log`, writes and events are not kept."""
        self.server = ApiServer(start)
        self.invariants = Invariants(self.server)
        self.link = FaultyLink(self.server, self.invariants, faults or Faults(), keep_log)
        self.crashes = 0
        self.pumice: Process | None = Process(build_core(), self.server, self.link)
        self._build_core = build_core
        self._restart_at: float | None = None
        store = Store()
        kubelet = Core(store, [Runner(Kubelet(store), store)])
        self._kubelet = Process(kubelet, self.server, PerfectLink(self.server))
        self.server.watchers += [self.invariants.watch, self._kubelet.watch, self._watch]

    @property
    def now(self) -> float:
        return self.server.now

    def stop(self) -> None:
        """Kill Pumice. It stays down until `start`."""
        self.pumice = self._restart_at = None
        self.link.orphan_late_writes()

    def start(self) -> None:
        """Start a new Pumice, which knows only what the API server holds."""
        self._restart_at = None
        self.pumice = Process(self._build_core(), self.server, self.link)
        self.invariants.interrupted()

    def advance(self, seconds: float) -> None:
        self.run_until(self.now + seconds)

    def run_until(self, end: float) -> None:
        """Do all that falls due up to and including `end`."""
        instant, steps = self.now, 0
        while True:
            stepped, due = self._step()
            if stepped:
                if self.now - instant > _INSTANT:
                    instant, steps = self.now, 0
                if (steps := steps + 1) > _MOST_STEPS_IN_AN_INSTANT:
                    raise self._livelock()
                self.invariants.check(settled=False)
                continue
            self.invariants.check(settled=self.pumice is not None)
            if self.now >= end:
                return
            self.server.now = end if due is None else min(due, end)

    def due(self) -> float | None:
        """When something next happens by itself, or None if nothing ever will."""
        pumice = self.pumice.due() if self.pumice else self._restart_at
        return earliest(self._kubelet.due(), pumice, self.link.late.next())

    def _step(self) -> tuple[bool, float | None]:
        """Give one turn to each process that has something to do. If none had, say when one will."""
        if self._is_due(self._restart_at):
            self.start()
        self.link.land_late_writes()
        now, stepped, deadlines = self.now, False, []
        for process in (self.pumice, self._kubelet):
            if (due := process.due() if process else None) is None or due > now:
                deadlines.append(due)
            elif process:
                stepped = True
                try:
                    process.step(now)
                except Crash:
                    self.crashes += 1
                    self.stop()
                    self._restart_at = now + self.link.faults.downtime
        return stepped, None if stepped else earliest(*deadlines, self._restart_at, self.link.late.next())

    def _is_due(self, deadline: float | None) -> bool:
        return deadline is not None and deadline <= self.now

    def _watch(self, stored: Stored, deleted: bool) -> None:
        if self.pumice:
            self.pumice.watch(stored, deleted)

    def _livelock(self) -> Livelock:
        components = self.pumice.core.components if self.pumice else {}
        due = [name for name, component in components.items() if self._is_due(component.due())]
        writes = [f"{w.component}: {w.effect!r:.300}" for w in self.link.writes[-3:] if w.time == self.now]
        return Livelock("\n".join([f"time stands still at {format_time(self.now)}; due: {due}", *writes]))
