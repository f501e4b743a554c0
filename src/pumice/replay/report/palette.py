"""Which colour each queue has, the same in every chart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pumice.replay.outcome import Outcome

_COLOURS = 7


@dataclass(frozen=True, slots=True)
class Series:
    label: str
    style: str
    """A class in the style sheet."""


_REST = Series("Other queues", "rest")
_FOREIGN = Series("Other schedulers", "foreign")


def palette(outcomes: Sequence[Outcome]) -> dict[str, Series]:
    """By queue, in the order of the legend. Those that held most have a colour, and the rest share one."""
    held = Counter[str]()
    for outcome in outcomes:
        spans = np.diff([*outcome.allocation.times, outcome.duration])
        held.update({name: float(spans @ values) for name, values in outcome.allocation.queues.items()})
    names = {
        *held,
        *(job.queue for outcome in outcomes for job in outcome.jobs),
        *(queue.name for outcome in outcomes for queue in outcome.summary.queues),
    }
    ranked = sorted(names - {""}, key=lambda name: (-held[name], name))
    found = {name: Series(name, f"q{rank}") for rank, name in enumerate(sorted(ranked[:_COLOURS]))}
    return found | dict.fromkeys(ranked[_COLOURS:], _REST) | ({"": _FOREIGN} if "" in names else {})
