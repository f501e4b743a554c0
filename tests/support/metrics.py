"""Scrapes of a simulated cluster, and Prometheus' own checker."""

import shutil
import subprocess

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from pumice.live.metrics.meter import Meter

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, from Prometheus")


def promtool(*arguments, text=None):
    return subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, timeout=120)


class Scraper:
    """Wires a `Meter` as the live driver does, in the simulator's time."""

    def __init__(self, cluster):
        self._cluster, self._registry = cluster, CollectorRegistry()
        core = cluster.simulation.pumice.core
        self._meter = Meter(core, cluster.scheduler, self._registry)
        self._registry.register(self)
        step = core.step

        def stepped(now):
            chains = step(now)
            self._meter.stepped(now)
            return chains

        core.step = stepped

    def collect(self):
        return self._meter.read(self._cluster.now, self._cluster.now)

    @property
    def text(self):
        return generate_latest(self._registry).decode()

    def series(self, name):
        """By label values, in the order of the labels' names."""
        samples = (s for family in text_string_to_metric_families(self.text) for s in family.samples)
        return {tuple(v for _, v in sorted(s.labels.items())): s.value for s in samples if s.name == name}
