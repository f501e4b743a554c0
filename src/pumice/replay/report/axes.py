"""Axes, which turn values into positions from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pumice.api.times import age

_MOST_TICKS = 8
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TIME_STEPS = (1, 5, 15, 30, 60, 300, 600, 900, 1800, _HOUR, 2 * _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
_WAIT_TICKS = (0, 10, _MINUTE, 10 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    end: float
    labels: dict[float, str]
    stretch: Callable[[float], float] = float

    def at(self, value: float) -> float:
        return self.stretch(min(max(value, 0), self.end)) / self.stretch(self.end)


def time_axis(seconds: float) -> Axis:
    end = max(seconds, 1)
    least = end / _MOST_TICKS
    step = next((s for s in _TIME_STEPS if s >= least), 0) or _DAY * _round_up(max(least / _DAY, 1))
    ticks = (index * step for index in range(int(end / step) + 1))
    return Axis("Time since the start", end, {tick: age(tick) if tick else "0" for tick in ticks})


def wait_axis(worst: float) -> Axis:
    end = next((tick for tick in _WAIT_TICKS if tick >= max(worst, _MINUTE)), worst)
    labels: dict[float, str] = {tick: age(tick) if tick else "0" for tick in _WAIT_TICKS if tick <= end}
    return Axis("Wait (logarithmic)", end, labels, lambda seconds: math.log1p(seconds / 5))


def amount_axis(title: str, most: float) -> Axis:
    step = _round_up((most or 1) / 5)
    ticks = [index * step for index in range(int((most or 1) / step) + 1)]
    return Axis(title, most or 1, {tick: f"{tick:,.6g}" for tick in ticks})


PERCENT = Axis("Jobs started", 1, {part / 4: f"{part / 4:.0%}" for part in range(5)})


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= value)
