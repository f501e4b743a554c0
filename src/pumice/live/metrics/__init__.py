"""Prometheus metrics. Most are read when scraped, so they cost a bind nothing and end with their objects."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pumice.live.driver import Driver
from pumice.live.metrics.meter import Meter
from pumice.live.metrics.process import Counts
from pumice.runtime.core import Core
from pumice.scheduler.scheduler import Scheduler

_STEP_BUCKETS = (0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_PATIENCE = 5.0
"""Half of Prometheus' default timeout."""


def measure(
    driver: Driver, core: Core, scheduler: Scheduler | None, config_valid: Callable[[], bool]
) -> CollectorRegistry:
    """Collecting waits for the core's thread, so keep it off the event loop."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Counts(driver, config_valid))
    meter = Meter(core, scheduler, registry)
    registry.register(_Figures(driver, meter))
    steps = Histogram(
        "pumice_step_duration_seconds",
        "How long the scheduler and the controllers took to decide.",
        buckets=_STEP_BUCKETS,
        registry=registry,
    )

    def stepped(seconds: float) -> None:
        steps.observe(seconds)
        meter.stepped(time.monotonic())

    driver.on_step = stepped
    return registry


class _Figures(Collector):
    """A standby has none, so that a sum over replicas counts the cluster once."""

    def __init__(self, driver: Driver, meter: Meter) -> None:
        self._driver = driver
        self._meter = meter

    def collect(self) -> Iterator[Metric]:
        leading = self._driver.in_charge
        yield GaugeMetricFamily("pumice_leader", "1 on the replica that decides.", leading)
        if not (leading and self._driver.ready.is_set()):
            return
        answer = Future[list[Metric]]()
        self._driver.call(lambda: self._read(answer))
        try:
            figures = answer.result(_PATIENCE)
        except TimeoutError:
            answer.cancel()
            figures = None
        yield GaugeMetricFamily(
            "pumice_core_responding", "0 if this scrape lacks the cluster's figures.", figures is not None
        )
        yield from figures or ()

    def _read(self, answer: Future[list[Metric]]) -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(self._meter.read(time.time(), time.monotonic()))
            except Exception as error:  # It fails the scrape, not the scheduler.
                answer.set_exception(error)
