"""Runs the descheduler's rounds."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pumice.api.effects import Cause, Chain, Effect, Evict, Failure, Ground, Record, Result, Together, WakeAt
from pumice.api.evictions import unnoted
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind
from pumice.api.volcano.batch import Job
from pumice.controllers.descheduler.config import MIGRATION, DeschedulerConfig, Profile
from pumice.controllers.descheduler.readings import Readings
from pumice.controllers.descheduler.round import Decisions, Turn
from pumice.controllers.migration.arbiter import Arbiter
from pumice.runtime.runner import Runner
from pumice.runtime.store import Change, Store

log = logging.getLogger(__name__)


_ROUND = "round"


class Descheduler(Runner):
    """A runner that also carries the reads, whose results a controller is not shown."""

    def __init__(self, store: Store, config: DeschedulerConfig, scheduler_names: Sequence[str]) -> None:
        rounds = _Rounds(store, config, scheduler_names)
        super().__init__(rounds, store)
        self._readings = rounds.readings

    def settle(self, result: Result, now: float) -> None:
        if self._readings.settle(result):
            self.touch(_ROUND)
        else:
            super().settle(result, now)

    def step(self, now: float) -> list[Chain]:
        return [*super().step(now), *self._readings.chains()]


class _Rounds:
    """It has one key, so a round sees all that the one before it wrote."""

    name = "descheduler"
    startup_keys = (_ROUND,)

    def __init__(self, store: Store, config: DeschedulerConfig, scheduler_names: Sequence[str]) -> None:
        self._store, self._config, self._scheduler_names = store, config, scheduler_names
        self._plugins = [
            (profile, enabled.name, enabled.type(enabled.arguments))
            for point in ("deschedule", "balance")
            for profile in config.profiles
            for enabled in profile.plugins
            if enabled.type.point == point
        ]
        wanted = (kind for _, _, plugin in self._plugins for kind in plugin.kinds)
        self.kinds: tuple[Kind, ...] = tuple(dict.fromkeys((*Arbiter.kinds, *wanted)))
        self.readings = Readings(self.name)
        self._next = 0.0
        self._said: dict[str, None] = {}
        self._evicting: list[tuple[Pod, str]] = []

    def observe(self, change: Change[Any]) -> Iterable[Key]:
        return ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if failure:
            log.warning(
                "A write of the descheduler failed, and is left to the next round: %s", failure.message
            )
        effects: list[Effect] = [*self._events()]
        if now >= self._next:
            if self.readings.deadline is None:
                self._ask(now)
            if deadline := self.readings.awaited_until(now):
                return [*effects, WakeAt(deadline)]
            self._next = now + (self._config.interval or math.inf)
            effects += self._round(now, self.readings.take())
        return [*effects, WakeAt(self._next)] if self._config.interval else effects

    def _ask(self, now: float) -> None:
        kinds: list[Kind] = []
        for profile, name, plugin in self._plugins:
            with _contained(name, profile):
                kinds += plugin.reads(self._store, now)
        self.readings.ask(kinds, now)

    def _round(self, now: float, read: dict[Kind, Result]) -> list[Effect]:
        decisions = Decisions(self._config, self._scheduler_names, self._store, now)
        decisions.read = read
        self._decide(decisions)
        for remark in decisions.remarks:
            if remark not in self._said:
                log.info("%s", remark)
        self._said, self._evicting = decisions.remarks, decisions.evictions
        victims = [pod for pod, _ in decisions.evictions]
        notes = unnoted((pod for pod in victims if not pod.finished), self._store[Job])
        evictions = [
            Evict(pod, cause=Cause(Ground.DESCHEDULER, why, why.partition(":")[0]))
            for pod, why in decisions.evictions
        ]
        steps = (notes, [*decisions.requests(), *evictions])
        return [Together(requests) for requests in steps if requests]

    def _decide(self, decisions: Decisions) -> None:
        selector = self._config.node_selector
        nodes = [
            node
            for _, node in sorted(self._store[Node].items())
            if node.ready and selector.matches(node.labels)
        ]
        if why := self._idle(nodes):
            decisions.remarks[f"The descheduler does nothing: {why}"] = None
            return
        for profile, name, plugin in self._plugins:
            with _contained(name, profile):
                plugin.run(Turn(decisions, profile, name, nodes))

    def _idle(self, nodes: Sequence[Node]) -> str | None:
        if not self._plugins:
            return "no deschedule or balance plugin is enabled" if self._config.defragment is None else None
        if len(nodes) < 2:
            return "it needs two Ready nodes that its nodeSelector selects"
        migrates = any(profile.evictor == MIGRATION for profile, _, _ in self._plugins)
        if migrates and PodMigrationJob not in self._store.versions:
            return "the cluster has no PodMigrationJobs. Run `pumice install`, and restart Pumice"
        return None

    def _events(self) -> list[Record]:
        """For the evictions of the last round that no budget refused."""
        asked, self._evicting = self._evicting, []
        pods = self._store[Pod]
        return [
            Record(pod, "Descheduled", f"Evicted from {pod.spec.node_name} by {reason}")
            for pod, reason in asked
            if not (found := pods.get(pod.key)) or found.uid != pod.uid or found.terminating
        ]


@contextmanager
def _contained(plugin: str, profile: Profile) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("%s of profile %s failed; the other plugins go on", plugin, profile.name)
