"""What this process has sent and has yet to send. A standby has these too."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from pumice.api.effects import Lane
from pumice.live.driver import Driver


class Counts(Collector):
    def __init__(self, driver: Driver, config_valid: Callable[[], bool]) -> None:
        self._driver = driver
        self._config_valid = config_valid

    def collect(self) -> Iterator[Metric]:
        writer = self._driver.writer

        requests = CounterMetricFamily(
            "pumice_api_requests", "Requests to the API server. Code 0 is no reply.", labels=("verb", "code")
        )
        for (verb, code), count in sorted(self._driver.client.requests.items()):
            requests.add_metric((verb, str(code)), count)
        yield requests

        binds = CounterMetricFamily("pumice_binds", "Attempts to bind a pod.", labels=("result",))
        for result, count in writer.binds.items():
            binds.add_metric((result,), count)
        yield binds

        events = CounterMetricFamily(
            "pumice_events", "Events written, or refused for good.", labels=("result",)
        )
        events.add_metric(("written",), writer.events.written)
        events.add_metric(("refused",), writer.events.refused)
        yield events

        depths = GaugeMetricFamily("pumice_write_queue_depth", "Requests not yet sent.", labels=("lane",))
        for lane in Lane:
            depths.add_metric((lane.name.lower(),), writer.lanes.depth(lane))
        yield depths

        yield GaugeMetricFamily("pumice_events_pending", "Events not yet written.", writer.events.unwritten)
        yield GaugeMetricFamily("pumice_inbox_depth", "Changes not yet looked at.", len(self._driver.inbox))
        yield GaugeMetricFamily(
            "pumice_config_last_reload_successful",
            "0 while the configuration file is bad, and the last good one is in use.",
            self._config_valid(),
        )
