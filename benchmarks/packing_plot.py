"""Draws the packing experiment as an SVG."""

from collections.abc import Mapping, Sequence

DEMANDS = range(80, 131)
"""Percentages of the cluster's GPUs."""
_COLOURS = ("#767676", "#0b6bcb", "#c2570c")


def plot(curves: Mapping[str, Sequence[float]]) -> str:
    """Each curve has the percentage that was allocated at each of `DEMANDS`."""
    parts = ['<rect width="640" height="340" fill="white"/>']
    for level in range(80, 101, 5):
        parts.append(f'<path d="M60 {_y(level)}H480" stroke="#ddd"/>')
        parts.append(f'<text x="52" y="{_y(level) + 4}" text-anchor="end">{level}%</text>')
    parts += [f'<text x="{_x(at)}" y="308" text-anchor="middle">{at}%</text>' for at in DEMANDS[::10]]
    parts.append('<text x="270" y="330" text-anchor="middle">GPUs asked for</text>')
    parts.append('<text x="20" y="18">GPUs allocated</text>')
    label = 0.0
    for name, curve in sorted(curves.items(), key=lambda item: -item[1][-1]):
        colour, label = _COLOURS[list(curves).index(name)], max(_y(curve[-1]) + 4, label + 15)
        points = " ".join(f"{_x(at)},{_y(level)}" for at, level in zip(DEMANDS, curve, strict=True))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="488" y="{label}" fill="{colour}">{name} {curve[-1]:.2f}%</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 340" style="font: 13px sans-serif">'
    return "\n".join([head, *parts, "</svg>", ""])


def _x(demand: float) -> float:
    return round(60 + (demand - 80) * 8.4, 1)


def _y(allocated: float) -> float:
    return round(290 - (allocated - 80) * 13, 1)
