"""Pumice's own figures about the cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from pumice.scheduler.reports.figures import GpuSeconds, Wait, gpu_resources, stranded_gpus
from pumice.scheduler.state.state import State


def figures(state: State, waiting: Sequence[Wait], now: float) -> Iterator[Metric]:
    # Users can name any number of queues that do not exist.
    oldest = {name: now for name, queue in state.queues.items() if queue.object}
    counts = Counter[tuple[str, str]]()
    for gang, reason, since in waiting:
        name = gang.queue.name if gang.queue.object else ""
        counts[name, reason] += 1
        oldest[name] = min(oldest.get(name, now), since)

    jobs = GaugeMetricFamily(
        "pumice_waiting_jobs", "Gangs that lack their minimum.", labels=("queue_name", "reason")
    )
    for labels, count in counts.items():
        jobs.add_metric(labels, count)
    yield jobs

    longest = GaugeMetricFamily(
        "pumice_oldest_wait_seconds", "The longest wait of a queue's gangs.", labels=("queue_name",)
    )
    for name, since in oldest.items():
        longest.add_metric((name,), now - since)
    yield longest

    total = GaugeMetricFamily("pumice_allocatable_gpus", "Whole GPUs on all nodes.", labels=("resource",))
    used = GaugeMetricFamily("pumice_allocated_gpus", "Whole GPUs that are taken.", labels=("resource",))
    stranded = GaugeMetricFamily(
        "pumice_stranded_gpus", "Free GPUs on nodes too full for any waiting GPU pod.", labels=("resource",)
    )
    for name in gpu_resources(state):
        total.add_metric((name,), state.nodes.offered(name))
        used.add_metric((name,), state.nodes.total_used.get(name, 0))
        stranded.add_metric((name,), stranded_gpus(state, waiting, name))
    yield from (total, used, stranded)

    if (loads := state.loads).wanted:
        yield GaugeMetricFamily(
            "pumice_load_source_up", "1 if the last read of load worked.", loads.source_up
        )
        yield GaugeMetricFamily(
            "pumice_nodes_without_load", "Nodes with no fresh measured load.", len(loads.unmeasured())
        )


def gpu_seconds(books: GpuSeconds, monotonic: float) -> Metric:
    family = CounterMetricFamily(
        "pumice_queue_gpu_seconds", "Whole GPUs that a queue had, by time.", labels=("queue_name", "resource")
    )
    for queue, resource, seconds in books.totals(monotonic):
        family.add_metric((queue, resource), seconds)
    return family
