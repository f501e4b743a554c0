"""A copy of a cluster to try things on.

trial = snapshot.run([changed_queue])
trial.scheduler.state.gangs[key].admitted
"""

import copy
from collections.abc import Iterable, Mapping

from pumice.api.kubernetes.quotas import ResourceQuota
from pumice.api.meta import Json, Key, Kind
from pumice.core import Options, build_core
from pumice.diagnosis.quota_counter import QuotaCounter
from pumice.runtime.core import Core
from pumice.runtime.timers import earliest
from pumice.simulator.links import PerfectLink
from pumice.simulator.process import Process
from pumice.simulator.server import ApiServer, Stored

_MOMENT = 0.5
"""Long enough for a controller's retry, and too short for the scheduler to write reasons on every pod."""
_MOST_STEPS_IN_AN_INSTANT = 2_000


class CannotKnow(Exception):
    """A copy would not behave as the cluster does. The message says why, as a clause."""


class Trial:
    """Pumice alone on a copy. No kubelet runs, so no pod starts, ends or leaves unless one is attached."""

    def __init__(self, server: ApiServer, options: Options) -> None:
        core, scheduler = build_core(options)
        assert scheduler
        scheduler.load_meter.follow(None)  # Nothing measures a copy.
        self.server = server
        self.core = core
        self.scheduler = scheduler
        self._processes: list[Process] = []
        self.attach(core)
        if server[ResourceQuota]:
            server.watchers.append(QuotaCounter(server).watch)

    def attach(self, core: Core) -> None:
        """Run another core beside Pumice, such as a kubelet that ends pods when they are expected to end."""
        process = Process(core, self.server, PerfectLink(self.server))
        self.server.watchers.append(process.watch)
        self._processes.append(process)

    def due(self) -> float | None:
        return earliest(*[process.due() for process in self._processes])

    def run_until(self, end: float) -> None:
        steps = 0
        while (due := self.due()) is not None and due <= end:
            steps = 0 if due > self.server.now else steps + 1
            if steps > _MOST_STEPS_IN_AN_INSTANT:
                raise CannotKnow("a copy of the cluster does not come to rest")
            self.server.now = now = max(due, self.server.now)
            for process in self._processes:
                if (its_turn := process.due()) is not None and its_turn <= now:
                    process.step(now)
        self.server.now = end


class Snapshot:
    """The objects are decoded once, and all trials share them."""

    def __init__(self, documents: Iterable[Json], options: Options, now: float) -> None:
        self.options = options
        self._server = ApiServer(now)
        for document in documents:
            self._server.apply(document)

    def __getitem__(self, kind: Kind) -> Mapping[Key, Stored]:
        return self._server[kind]

    def plus(self, documents: Iterable[Json]) -> "Snapshot":
        twin = copy.copy(self)
        twin._server = self._server.copy()
        for document in documents:
            twin._server.apply(document)
        return twin

    def trial(self, edits: Iterable[Json] = ()) -> Trial:
        """A copy in which these manifests are created or merged into their objects. Nothing has run yet."""
        return Trial(self.plus(edits)._server, self.options)

    def run(self, edits: Iterable[Json] = ()) -> Trial:
        """What Pumice would do at once."""
        trial = self.trial(edits)
        trial.run_until(trial.server.now + _MOMENT)
        return trial
