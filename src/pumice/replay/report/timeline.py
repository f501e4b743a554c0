"""Lays jobs out in lanes: one for each job if they are few, and else one for each queue."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pumice.replay.outcome import JobOutcome, Outcome
from pumice.replay.report.axes import Axis
from pumice.replay.report.palette import Series

_MOST_NAMED = 40
_MOST_DRAWN = 400
_MOST_RUNS = 12
_LONGEST_WAITS = 15


@dataclass(frozen=True, slots=True)
class Bar:
    job: JobOutcome
    row: int
    span: tuple[float, float]
    runs: list[tuple[float, float]]
    """As positions on the axis. What the runs leave of the span is waiting."""


@dataclass(frozen=True, slots=True)
class Lane:
    label: str
    series: Series
    rows: int
    bars: list[Bar]


@dataclass(frozen=True, slots=True)
class Timeline:
    lanes: list[Lane]
    longest_waits: list[Lane]
    """Only if the lanes are queues."""
    drawn: int


def still_runs(job: JobOutcome, outcome: Outcome) -> bool:
    return job.ended is None and bool(job.runs) and job.runs[-1][1] >= outcome.duration


def timeline(outcome: Outcome, colours: Mapping[str, Series], time: Axis) -> Timeline:
    def bar(job: JobOutcome, row: int = 0) -> Bar:
        runs = job.runs
        if len(runs) > _MOST_RUNS:
            runs = (*runs[: _MOST_RUNS - 1], (runs[_MOST_RUNS - 1][0], runs[-1][1]))
        if still_runs(job, outcome):
            runs = (*runs[:-1], (runs[-1][0], time.end))
        span = time.at(job.arrived), time.at(time.end if job.ended is None else job.ended)
        return Bar(job, row, span, [(time.at(since), time.at(until)) for since, until in runs])

    def named(jobs: Sequence[JobOutcome]) -> list[Lane]:
        return [Lane(f"{job.namespace}/{job.name}", colours[job.queue], 1, [bar(job)]) for job in jobs]

    def packed(series: Series, jobs: Sequence[JobOutcome]) -> Lane:
        busy: list[tuple[float, int]] = []
        free: list[int] = []
        bars = []
        for job in jobs:
            while busy and busy[0][0] < time.at(job.arrived):
                heapq.heappush(free, heapq.heappop(busy)[1])
            bars.append(bar(job, heapq.heappop(free) if free else len(busy)))
            heapq.heappush(busy, (bars[-1].span[1] + 0.004, bars[-1].row))
        return Lane(series.label, series, len(busy) + len(free), bars)

    jobs = sorted(outcome.jobs, key=lambda job: (job.arrived, job.key))
    if len(jobs) <= _MOST_NAMED:
        return Timeline(named(jobs), [], len(jobs))
    # Evenly by arrival, so that every configuration shows the same jobs.
    drawn = min(len(jobs), _MOST_DRAWN)
    by_series: dict[Series, list[JobOutcome]] = {series: [] for series in colours.values()}
    for job in (jobs[index * len(jobs) // drawn] for index in range(drawn)):
        by_series[colours[job.queue]].append(job)
    longest = heapq.nlargest(_LONGEST_WAITS, (job for job in jobs if job.wait), key=lambda job: job.wait or 0)
    return Timeline([packed(*lane) for lane in by_series.items() if lane[1]], named(longest), drawn)
