"""Draws line charts as an SVG, one below the other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_COLOURS = ("#0b6bcb", "#c2570c", "#767676", "#7b3fb5", "#1a7f37")
_WIDTH, _HEIGHT = 660, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 480, 34, 230


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    xs: range
    """The ticks, like `ys`."""
    ys: range
    curves: Mapping[str, Sequence[tuple[float, float]]]
    unit: str = ""


def ticks_up_to(highest: float) -> range:
    steps = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
    step = next(step for step in steps if highest <= 8 * step)
    return range(0, math.ceil(highest / step) * step + 1, step)


def draw(charts: Sequence[Chart]) -> str:
    box = f"0 0 {_WIDTH} {_HEIGHT * len(charts)}"
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" style="font: 13px sans-serif">']
    lines.append('<rect width="100%" height="100%" fill="white"/>')
    for position, chart in enumerate(charts):
        lines += [f'<g transform="translate(0 {position * _HEIGHT})">', *_shapes(chart), "</g>"]
    return "\n".join([*lines, "</svg>", ""])


def _shapes(chart: Chart) -> Iterator[str]:
    def x(value: float) -> float:
        return _scaled(value, chart.xs, _LEFT, _RIGHT)

    def y(value: float) -> float:
        return _scaled(value, chart.ys, _BOTTOM, _TOP)

    yield f'<text x="20" y="18">{chart.title}</text>'
    yield f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_BOTTOM + 38}" text-anchor="middle">{chart.across}</text>'
    for tick in chart.ys:
        yield f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#ddd"/>'
        yield f'<text x="{_LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:,}{chart.unit}</text>'
    for tick in chart.xs:
        yield f'<text x="{x(tick)}" y="{_BOTTOM + 18}" text-anchor="middle">{tick:,}{chart.unit}</text>'
    for row, (label, curve) in enumerate(chart.curves.items()):
        points = " ".join(f"{x(across)},{y(up)}" for across, up in curve)
        yield f'<polyline points="{points}" fill="none" stroke="{_COLOURS[row]}" stroke-width="2"/>'
        yield f'<text x="{_RIGHT + 12}" y="{_TOP + 4 + 18 * row}" fill="{_COLOURS[row]}">{label}</text>'


def _scaled(value: float, ticks: range, start: int, end: int) -> float:
    return round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)
