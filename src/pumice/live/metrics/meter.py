"""Counts what the core does as it happens. All of it runs on the core's thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, disable_created_metrics

from pumice.api.effects import Bind, Cause, Create, Ground, Result
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job
from pumice.controllers.descheduler.plugins import DESCHEDULER_PLUGINS
from pumice.live import decisions
from pumice.live.metrics import cluster, volcano
from pumice.runtime.core import Core
from pumice.scheduler.reports.figures import GpuSeconds, waits
from pumice.scheduler.scheduler import Scheduler

_PLUGINS = {*DESCHEDULER_PLUGINS, "Defragment", "rescheduling", "tdm"}
"""Anyone who creates a PodMigrationJob can name a trigger, and must not mint series with it."""


class Meter:
    def __init__(self, core: Core, scheduler: Scheduler | None, registry: CollectorRegistry) -> None:
        def latency(name: str, text: str, least: float, most: float, count: int, *labels: str) -> Histogram:
            """With Volcano's buckets, so that histograms from before and after a cut-over add up."""
            buckets = np.geomspace(least, most, count).tolist()
            name = f"volcano_{name}_latency_milliseconds"
            return Histogram(name, text, labels, buckets=buckets, registry=registry)

        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._core, self._scheduler = core, scheduler
        self._cycles = latency("e2e_scheduling", "One scheduling cycle.", 1, 5000, 20)
        self._actions = latency("action_scheduling", "One action of a cycle.", 1, 2000, 20, "action")
        self._gangs = latency("e2e_job_scheduling", "From a PodGroup's creation to its start.", 100, 12e4, 30)
        tasks = latency("task_scheduling", "From a pod's creation to a stage.", 50, 60000, 30, "stage")
        self._bound = tasks.labels("Bound")
        self._pods = latency("controller_job_to_pod_creation", "From a Job to each pod.", 50, 60000, 30)
        self._evictions = Counter(
            "pumice_evictions", "Unfinished pods that Pumice removed.", ("rule", "plugin"), registry=registry
        )
        for rule in Ground:
            self._evictions.labels(rule, "")  # A rate misses the first increase of a series that is new.
        self._gpu_seconds = GpuSeconds(scheduler.state) if scheduler else None
        core.on_result = self._settled
        if scheduler:
            scheduler.timed = self._timed

    def stepped(self, monotonic: float) -> None:
        if self._gpu_seconds:
            self._gpu_seconds.advance(monotonic)

    def read(self, now: float, monotonic: float) -> list[Metric]:
        figures = volcano.Figures()
        if "job-controller" in self._core.components:
            figures.of_controllers(self._core.store)
        own: list[Metric] = []
        if self._scheduler and self._gpu_seconds:
            state, waiting = self._scheduler.state, waits(self._scheduler.waitlist)
            figures.of_scheduler(state, waiting)
            own = [*cluster.figures(state, waiting, now), cluster.gpu_seconds(self._gpu_seconds, monotonic)]
        return [*figures.families(), *own]

    @contextmanager
    def _timed(self, action: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        histogram = self._actions.labels(action) if action else self._cycles
        histogram.observe(1000 * (time.perf_counter() - started))

    def _settled(self, result: Result, now: float) -> None:
        if result.chain.steps and isinstance(bind := result.chain.steps[0], Bind):
            if not result.failure:
                self._bound.observe(volcano.milliseconds(bind.pod.created, now))
                decisions.bound(bind)
            return
        for pod, cause in result.evictions():
            self._count(cause)
            decisions.evicted(pod, cause)
        for effect in result.done():
            if not isinstance(effect, Create):
                if started := decisions.tell(effect, now):
                    self._gangs.observe(volcano.milliseconds(started.created, now))
            elif effect.kind is Pod and (job := self._core.store[Job].get(str(result.chain.key))):
                self._pods.observe(volcano.milliseconds(job.created, now))

    def _count(self, cause: Cause) -> None:
        self._evictions.labels(cause.rule, cause.plugin if cause.plugin in _PLUGINS else "").inc()
