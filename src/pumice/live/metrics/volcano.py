"""The gauges and counters that Volcano has too, with its names, labels and units."""

import heapq
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, UnknownMetricFamily

from pumice.api import keys
from pumice.api.kubernetes.conditions import true_since
from pumice.api.quantity import Resources
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.runtime.store import Store
from pumice.scheduler.reports.figures import Wait, standings
from pumice.scheduler.state.gangs import dominant_share
from pumice.scheduler.state.state import State

MOST_JOBS = 500
MOST_CARD_NODES = 125

_Family = type[GaugeMetricFamily | CounterMetricFamily | UnknownMetricFamily]
_QUEUE, _JOB, _CARD = ("queue_name",), ("job_name", "queue", "job_namespace"), ("devID", "NodeName")
_AMOUNTS = {
    "allocated": "What a queue has",
    "request": "What a queue's pods request",
    "deserved": "What a queue deserves",
    "inqueue": "What a queue's admitted gangs have yet to take",
    "capacity": "A queue's capability",
    "real_capacity": "The most that a queue can have",
}
_PHASES = ("pending", "inqueue", "running", "unknown", "completed")
_GAUGES: dict[str, tuple[str, tuple[str, ...]]] = {
    "queue_share": ("The largest fraction that a queue has of what it deserves.", _QUEUE),
    "queue_weight": ("A queue's weight.", _QUEUE),
    "queue_overused": ("1 if a queue has used up what it deserves.", _QUEUE),
    **{f"queue_{name}_milli_cpu": (f"{text}: CPU.", _QUEUE) for name, text in _AMOUNTS.items()},
    **{f"queue_{name}_memory_bytes": (f"{text}: memory.", _QUEUE) for name, text in _AMOUNTS.items()},
    **{
        f"queue_{name}_scalar_resources": (f"{text}, in thousandths.", (*_QUEUE, "resource"))
        for name, text in _AMOUNTS.items()
    },
    **{f"queue_pod_group_{phase}_count": (f"A queue's {phase} PodGroups.", _QUEUE) for phase in _PHASES},
    "pod_preemption_victims": ("The victims of the last preemption.", ()),
    "unschedule_job_count": ("Gangs that lack their minimum.", ()),
    "unschedule_task_count": ("How many pods a gang is short of its minimum.", ("job_id",)),
    "job_share": ("A gang's dominant share of the cluster.", ("job_ns", "job_id")),
    "e2e_job_scheduling_duration": ("Milliseconds from a PodGroup's creation to its start.", _JOB),
    "e2e_job_scheduling_start_time": ("When a PodGroup was created.", _JOB),
    "e2e_job_scheduling_last_time": ("When a PodGroup last started.", _JOB),
    "vgpu_device_shared_number": ("Containers on a card.", _CARD),
    "vgpu_device_allocated_memory": ("A card's memory that is taken.", _CARD),
    "vgpu_device_allocated_cores": ("The percentage of a card's cores that is taken.", _CARD),
    "vgpu_device_memory_limit": ("A card's memory.", _CARD),
    "vgpu_device_memory_allocation_for_a_certain_pod": ("A pod's memory on a card.", (*_CARD, "podName")),
    "vgpu_device_core_allocation_for_a_certain_pod": ("A pod's cores on a card.", (*_CARD, "podName")),
}
# The client library would add `_total` to the name of a counter.
_UNTYPED: dict[str, tuple[str, tuple[str, ...]]] = {
    "total_preemption_attempts": ("Searches for pods to preempt.", ()),
    "job_retry_counts": ("Tries of a waiting gang that failed.", ("job_id",)),
    "job_completed_phase_count": ("1 for a Job that has completed.", ("job_name", "queue_name")),
    "job_failed_phase_count": ("1 for a Job that has failed.", ("job_name", "queue_name")),
}
_COUNTERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "eviction_transactions_total": ("Evictions planned for a gang.", ("action",))
}
_FAMILIES: dict[_Family, dict[str, tuple[str, tuple[str, ...]]]] = {
    GaugeMetricFamily: _GAUGES,
    UnknownMetricFamily: _UNTYPED,
    CounterMetricFamily: _COUNTERS,
}


def milliseconds(since: float, until: float) -> float:
    """The API server's clock may be ahead of this one."""
    return 1000 * max(until - since, 0)


class Figures:
    """One scrape. Values with the same labels add up, as those of namesakes in two namespaces do."""

    def __init__(self) -> None:
        self._values: dict[str, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
        self._omitted = Counter[str]()

    def families(self) -> Iterator[Metric]:
        for kind, table in _FAMILIES.items():
            for name, (text, labels) in table.items():
                family = kind(f"volcano_{name}", text, labels=labels)
                for values, value in self._values[name].items():
                    family.add_metric(values, value)
                yield family
        omitted = GaugeMetricFamily(
            "pumice_metrics_omitted_objects", "Objects past the limit on series.", labels=("kind",)
        )
        for what, count in self._omitted.items():
            omitted.add_metric((what,), max(count, 0))
        yield omitted

    def of_controllers(self, store: Store) -> None:
        groups = Counter(
            (group.spec.queue or keys.DEFAULT_QUEUE, group.status.phase or "Pending")
            for group in store[PodGroup].values()
        )
        for name in store[Queue]:
            for phase in _PHASES:
                self._add(f"queue_pod_group_{phase}_count", groups[name, phase.title()], name)
        ended = [job for job in store[Job].values() if job.phase in ("Completed", "Failed")]
        self._omitted["finished_job"] = len(ended) - MOST_JOBS
        for job in heapq.nlargest(MOST_JOBS, ended, key=attrgetter("created")):
            self._add(
                f"job_{job.phase.lower()}_phase_count", 1, job.key, job.spec.queue or keys.DEFAULT_QUEUE
            )

    def of_scheduler(self, state: State, waiting: Sequence[Wait]) -> None:
        self._add("total_preemption_attempts", state.tally.preemption_attempts)
        self._add("pod_preemption_victims", state.tally.preemption_victims)
        for action, count in state.tally.transactions.items():
            self._add("eviction_transactions_total", count, action)
        self._queues(state)
        self._waiting(waiting)
        self._started(state)
        self._cards(state)

    def _add(self, name: str, value: float, *labels: str) -> None:
        self._values[name][labels] += min(value, sys.float_info.max)  # A quantity can be 1e999.

    def _queues(self, state: State) -> None:
        scalars = {*state.nodes.total} - {"cpu", "memory"}
        for queue, standing in standings(state).items():
            self._add("queue_weight", queue.weight, queue.name)
            if standing.share is not None:
                self._add("queue_share", standing.share, queue.name)
                self._add("queue_overused", bool(standing.overused), queue.name)
            amounts = (standing.allocated, standing.request, standing.deserved, standing.inqueue)
            for what, resources in zip(_AMOUNTS, (*amounts, queue.capability, standing.ceiling), strict=True):
                if resources is not None:
                    self._amounts(what, queue.name, resources, scalars)

    def _amounts(self, what: str, queue: str, resources: Resources, scalars: set[str]) -> None:
        """Only what some node offers, since a pod can request any name."""
        self._add(f"queue_{what}_milli_cpu", resources.get("cpu", 0), queue)
        self._add(f"queue_{what}_memory_bytes", resources.get("memory", 0), queue)
        for name in scalars:
            if name in resources or (what != "capacity" and name.endswith("/gpu")):
                amount = resources.get(name, 0) * (1 if name == "pods" else 1000)
                self._add(f"queue_{what}_scalar_resources", amount, queue, name)

    def _waiting(self, waiting: Sequence[Wait]) -> None:
        self._add("unschedule_job_count", len(waiting))
        self._omitted["waiting_job"] = len(waiting) - MOST_JOBS
        for gang, _, _ in heapq.nsmallest(MOST_JOBS, waiting, key=attrgetter("since")):
            self._add("unschedule_task_count", max(gang.min_member - gang.counted.total(), 0), gang.name)
            self._add("job_retry_counts", gang.failures, gang.name)

    def _started(self, state: State) -> None:
        gangs = [gang for gang in state.gangs.values() if gang.ran and not gang.reserves]
        self._omitted["started_job"] = len(gangs) - MOST_JOBS
        for gang in heapq.nlargest(MOST_JOBS, gangs, key=attrgetter("created")):
            namespace = gang.key.partition("/")[0]
            self._add("job_share", dominant_share(gang.allocated, state.nodes.total), namespace, gang.name)
            labels = gang.name, gang.queue.name, namespace
            if gang.group and (at := true_since(gang.group.condition("Scheduled"))) is not None:
                self._add("e2e_job_scheduling_start_time", gang.created, *labels)
                self._add("e2e_job_scheduling_last_time", at, *labels)
                self._add("e2e_job_scheduling_duration", milliseconds(gang.created, at), *labels)

    def _cards(self, state: State) -> None:
        cards, nodes = state.cards, state.nodes
        rows = [row for row, found in cards.on.items() if found]
        self._omitted["shared_gpu_node"] = len(rows) - MOST_CARD_NODES
        for row in islice(rows, MOST_CARD_NODES):
            node = nodes.names[row]
            for card in cards.on[row]:
                self._add("vgpu_device_memory_limit", card.memory, card.id, node)
                for name in ("shared_number", "allocated_memory", "allocated_cores"):
                    self._add(f"vgpu_device_{name}", 0, card.id, node)
            for task in nodes.tasks[row]:
                for share in task.seat.shares if task.seat and task.pod.spec.node_name else ():
                    on, of = (share.card, node), (share.card, node, task.pod.name)
                    self._add("vgpu_device_shared_number", 1, *on)
                    self._add("vgpu_device_allocated_memory", share.memory, *on)
                    self._add("vgpu_device_allocated_cores", share.cores, *on)
                    self._add("vgpu_device_memory_allocation_for_a_certain_pod", share.memory, *of)
                    self._add("vgpu_device_core_allocation_for_a_certain_pod", share.cores, *of)
