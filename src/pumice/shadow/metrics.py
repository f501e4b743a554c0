"""Names of their own, so that no alert or sum over the live scheduler's metrics counts a shadow."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from pumice.shadow.differences import Shadow


def measure(shadow: Shadow, config_valid: Callable[[], bool]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Figures(shadow, config_valid))
    return registry


class _Figures(Collector):
    def __init__(self, shadow: Shadow, config_valid: Callable[[], bool]) -> None:
        self._shadow = shadow
        self._config_valid = config_valid

    def collect(self) -> Iterator[Metric]:
        held = GaugeMetricFamily(
            "pumice_shadow_differences", "Differences that hold now.", labels=("kind", "queue_name")
        )
        for labels, count in sorted(self._shadow.counts().items()):
            held.add_metric(labels, count)
        yield held

        verdicts = CounterMetricFamily(
            "pumice_shadow_verdicts", "Differences reported, and starts agreed with.", labels=("kind",)
        )
        for kind, count in self._shadow.totals.items():
            verdicts.add_metric((kind,), count)
        yield verdicts

        yield GaugeMetricFamily(
            "pumice_shadow_last_comparison_timestamp_seconds",
            "When the cluster was as the differences describe it.",
            self._shadow.compared_at,
        )
        yield GaugeMetricFamily(
            "pumice_shadow_config_last_reload_successful",
            "0 while the shadow's configuration file is bad, and the last good one is in use.",
            self._config_valid(),
        )
