"""Waits, shares and allocation, summed from what became of each job and pod."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from pumice.api.quantity import Resources
from pumice.replay.outcome import Allocation, Amounts, JobOutcome, PodOutcome, QueueSummary, Summary, Waits

Nodes = Sequence[tuple[float, Amounts]]
"""When each came, and its allocatable."""


def amounts(resources: Resources) -> Amounts:
    return {name: amount / 1000 if name == "cpu" else amount for name, amount in sorted(resources.items())}


def summary_of(jobs: Sequence[JobOutcome], pods: Sequence[PodOutcome], nodes: Nodes, end: float) -> Summary:
    placed = [pod for pod in pods if pod.placed is not None]
    used: dict[str | None, Amounts] = defaultdict(lambda: defaultdict(float))
    for pod in placed:
        seconds = _seconds(pod.placed or 0, pod.ended, end)
        for name, amount in pod.requests.items():
            used[pod.queue][name] += amount * seconds
    offered: Amounts = defaultdict(float)
    for since, allocatable in nodes:
        for name, amount in allocatable.items():
            offered[name] += amount * _seconds(since, None, end)
    asked = sorted({name for pod in pods for name in pod.requests if offered[name]})
    by_all = {name: sum(each[name] for each in used.values()) for name in asked}
    by_queues = {name: sum(each[name] for queue, each in used.items() if queue) for name in asked}
    queues: dict[str, list[JobOutcome]] = defaultdict(list)
    for job in jobs:
        queues[job.queue].append(job)
    never = sum(job.started is None for job in jobs)
    return Summary(
        nodes=len(nodes),
        jobs=len(jobs),
        started=len(jobs) - never,
        never_started=never,
        evictions=sum(pod.phase == "Evicted" for pod in pods),
        makespan=max((pod.ended or pod.placed or 0 for pod in placed), default=0),
        waits=_waits(jobs),
        allocation={name: round(by_all[name] / offered[name], 4) for name in asked},
        queues=tuple(
            QueueSummary(
                name=queue,
                jobs=len(own),
                never_started=sum(job.started is None for job in own),
                evictions=sum(job.evictions for job in own),
                waits=_waits(own),
                share={name: round(used[queue][name] / (by_queues[name] or 1), 4) for name in asked},
            )
            for queue, own in sorted(queues.items())
        ),
    )


def allocation_of(pods: Sequence[PodOutcome], nodes: Nodes) -> Allocation:
    resource = _main_resource(pods, nodes)
    changes: list[tuple[float, str | None, float]] = [(0, None, 0)]
    changes += [(since, None, allocatable.get(resource, 0)) for since, allocatable in nodes]
    for pod in pods:
        if pod.placed is not None and (amount := pod.requests.get(resource)):
            changes.append((pod.placed, pod.queue or "", amount))
            if pod.ended is not None:
                changes.append((pod.ended, pod.queue or "", -amount))
    queues = sorted({queue for _, queue, _ in changes if queue is not None})
    times: list[float] = []
    series: dict[str | None, list[float]] = {name: [] for name in (None, *queues)}
    for time, name, change in sorted(changes, key=lambda each: each[0]):
        if not times or time > times[-1]:
            times.append(time)
            for values in series.values():
                values.append(values[-1] if values else 0)
        series[name][-1] = round(series[name][-1] + change, 3)
    return Allocation(resource, times, series[None], {queue: series[queue] for queue in queues})


def _seconds(since: float, until: float | None, end: float) -> float:
    """A replay that takes no time is judged by how it ends."""
    return (end if until is None else until) - since if end else float(until is None)


def _main_resource(pods: Sequence[PodOutcome], nodes: Nodes) -> str:
    offered = {name for _, allocatable in nodes for name in allocatable}
    devices = [name for pod in pods for name in pod.requests if "/" in name and name in offered]
    return statistics.mode(devices) if devices else "cpu"


def _waits(jobs: Sequence[JobOutcome]) -> Waits:
    if not (waits := sorted(job.wait for job in jobs if job.wait is not None)):
        return Waits()
    return Waits(round(statistics.median(waits), 3), waits[math.ceil(0.95 * len(waits)) - 1], waits[-1])
