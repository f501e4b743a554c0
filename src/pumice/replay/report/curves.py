"""Allocation over time and the distribution of waits, as SVG paths whose size has a bound."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pumice.replay.outcome import Outcome
from pumice.replay.report.axes import Axis
from pumice.replay.report.palette import Series

GRID = 1000
"""Paths are drawn on a square of this side, which the page stretches."""
_SLICES = 250


@dataclass(frozen=True, slots=True)
class Stack:
    layers: list[tuple[Series, str]]
    """The top one first. Each reaches down to the axis, and the next covers part of it."""
    capacity: str
    averaged: bool = False


def peak(outcome: Outcome) -> float:
    """Of capacity or allocation. Pods that are already bound may hold more than there is."""
    totals = map(sum, zip(*outcome.allocation.queues.values(), strict=True))
    return float(max((*outcome.allocation.capacity, *totals), default=0))


def stack(outcome: Outcome, colours: Mapping[str, Series], time: Axis, amount: Axis) -> Stack:
    allocation = outcome.allocation
    if not any(map(any, allocation.queues.values())):
        return Stack([], "")
    times = np.array([*allocation.times, time.end])
    averaged = len(times) > _SLICES
    edges = np.linspace(0, times[-1], _SLICES + 1) if averaged else np.unique(times)

    def outline(values: Sequence[float] | NDArray[np.float64]) -> str:
        area = np.concatenate(([0], np.cumsum(np.diff(times) * values)))
        means = np.diff(np.interp(edges, times, area)) / np.diff(edges)
        return _steps(zip(map(amount.at, means), map(time.at, edges[1:]), strict=True))

    left = _place(time.at(edges[0]))
    total, layers = np.zeros(len(allocation.times)), {}
    for name, series in colours.items():
        if name in allocation.queues:
            layers[series] = total = total + allocation.queues[name]
    paths = [(series, f"M{left} {GRID}{outline(top)}V{GRID}Z") for series, top in reversed(layers.items())]
    return Stack(paths, f"M{left} " + outline(allocation.capacity).removeprefix("V"), averaged)


def distribution(outcome: Outcome, axis: Axis) -> str:
    """The part of the jobs that started within each wait. Those that never did keep it below the top."""
    waits = [axis.at(job.wait) for job in outcome.jobs if job.wait is not None]
    count = len(waits) + outcome.summary.never_started
    if not count:
        return ""
    slices = np.sort(np.ceil(np.array(waits) * GRID))
    started = np.searchsorted(slices, np.arange(GRID + 1), "right") / count
    return f"M0 {GRID}" + _steps((part, min(x + 1, GRID) / GRID) for x, part in enumerate(started))


def _steps(levels: Iterable[tuple[float, float]]) -> str:
    """From each level and where it ends."""
    runs: list[tuple[int, int]] = []
    for level, end in levels:
        y = GRID - _place(level)
        if runs and runs[-1][0] == y:
            runs.pop()
        runs.append((y, _place(end)))
    return "".join(f"V{y}H{x}" for y, x in runs)


def _place(position: float) -> int:
    return round(position * GRID)
