"""The protections that a search ran into, and which of them kept it from succeeding."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from pumice.runtime.timers import earliest
from pumice.scheduler.eviction.terms import NO_LOWER_PRIORITY, Veto
from pumice.scheduler.placing.placer import Placer, copies_in
from pumice.scheduler.state.nodes import Amounts, Mask
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import NOWHERE, Task


class Obstacles:
    def __init__(self) -> None:
        self.protected: dict[str, set[Task]] = defaultdict(set)
        self.lapse: float | None = None

    def add(self, veto: Veto, tasks: Iterable[Task]) -> None:
        self.protected[veto.protection].update(tasks)
        self.retry_at(veto.until)

    def retry_at(self, time: float | None) -> None:
        self.lapse = earliest(self.lapse, time)

    def decisive(
        self, placer: Placer, batch: Counter[Shape], hosts: Mapping[Shape, Mask], candidates: set[Task]
    ) -> list[str]:
        """Protections without which there would be room, judging by resources. None of them is idle."""
        unprotected = candidates.difference(*self.protected.values())

        def room_without(protections: list[str]) -> bool:
            gone = unprotected.union(*(self.protected[name] for name in protections))
            return all(_copies(placer, shape, gone)[hosts[shape]].sum() >= n for shape, n in batch.items())

        names = sorted(self.protected)
        if not names or not room_without(names):
            return []
        if room_without([]):
            return names  # A quota or a filter is the cause, and any of these pods may be behind it.
        # That others have no lower priority is the least news, so it is the first to be left out.
        for name in sorted(names, key=lambda name: name != NO_LOWER_PRIORITY.protection):
            if room_without(fewer := [other for other in names if other != name]):
                names = fewer
        return names


def _copies(placer: Placer, shape: Shape, gone: set[Task]) -> Amounts:
    tasks = [task for task in gone if task.node != NOWHERE]
    rows = np.array([task.node for task in tasks], np.intp)

    def room(name: str) -> Amounts:
        amounts = placer.nodes.room(name, soon=True).copy()
        if tasks:
            np.add.at(amounts, rows, np.array([task.shape.request.get(name, 0) for task in tasks], np.int64))
        return amounts

    return copies_in(shape, room)
