"""Shortlists domains by sums over the columns, so that pods are tried only where they may fit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from pumice.scheduler.placing.placer import Fit, Placer
from pumice.scheduler.placing.series import MOST_HOMES
from pumice.scheduler.reasons import Stage
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.nodes import Amounts, Mask, Scores
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.topology.domains import Tie

Trial = AbstractContextManager[None]
"""While it is entered, the filters keep a unit in one domain."""

_EMPTIEST = 8
"""Among the tries, since sums cannot tell that the fullest domains are too fragmented."""


class Need:
    """What some tasks of one unit take, and the nodes that could give it."""

    def __init__(self, placer: Placer, tasks: Sequence[Task], hosts: Callable[[Task], Mask]) -> None:
        self.request = total_request(tasks)
        self._network = placer.domains.network
        self._counts = Counter(task.shape for task in tasks)
        self._hosts = {shape: hosts(task) for shape, task in {task.shape: task for task in tasks}.items()}

    def free(self, level: int, name: str, room: Amounts) -> Scores:
        """By code, on the nodes that would take any of the tasks."""
        usable = np.logical_or.reduce(list(self._hosts.values()))
        return self._network.total(level, np.maximum(room, 0) * usable)

    def covered(self, level: int, room: Callable[[str], Amounts]) -> Scores:
        """By code, how many times over a domain has room at most."""
        rooms = {name: room(name) for name in self.request}
        # The margin covers the rounding of sums of bytes.
        shares = [self.free(level, name, rooms[name]) / n * (1 + 1e-9) for name, n in self.request.items()]
        for shape, count in self._counts.items():
            shares.append(self._network.total(level, self._copies(shape, rooms)) / count)
        covered: Scores = np.minimum.reduce(shares)
        covered[0] = 0
        return covered

    def _copies(self, shape: Shape, rooms: dict[str, Amounts]) -> Amounts:
        copies = np.minimum.reduce([rooms[name] // amount for name, amount in shape.request.items()])
        return np.where(self._hosts[shape], np.clip(copies, 0, 2**31), 0)


def homes(placer: Placer, tie: Tie, tasks: Sequence[Task], fit: Fit) -> Iterator[Trial]:
    """The lowest domains first, and of those the fullest. Best are those that hold its later pods too."""
    domains, unit = placer.domains, tie.unit
    network = domains.network
    levels = range(len(network.levels) if tie.limit is None else tie.limit + 1)
    if any(map(placer.access.special, tasks)):
        yield nullcontext()  # The sums know nothing of reserved room.
    if found := domains.whereabouts(unit):
        for level in levels:
            if len(found[level]) == 1 and (code := next(iter(found[level]))):
                yield domains.confined(unit, level, code)
        return

    def hosts(task: Task) -> Mask:
        passing = placer.nodes.present.copy()
        for refusal in placer.filter(task):
            if not refusal.arrivals_help and (unit.part or refusal.stage is not Stage.SUB_GROUP_DOMAIN):
                passing &= ~refusal.nodes
        return passing

    part = unit.part and unit.gang.sub_groups.by_key.get(unit.part)
    everyone = list(part.pending) if part else tasks if unit.part else unit.gang.having(Status.PENDING)
    tried = np.zeros(len(network.names), np.bool_)
    for members in (everyone, tasks) if len(everyone) > len(tasks) else (tasks,):
        need = Need(placer, members, hosts)
        fullness = network.fullness(need.request, domains.settings.weights)
        for level in levels:
            covered = need.covered(level, lambda name: placer.nodes.room(name, fit is Fit.SOON))
            codes = np.flatnonzero((covered >= 1) & ~tried)
            ranked = codes[np.lexsort((covered[codes], -fullness[level][codes].round(9)))].tolist()
            del ranked[MOST_HOMES - _EMPTIEST : -_EMPTIEST]
            for code in ranked:
                tried[code] = True
                yield domains.confined(unit, level, code)


def free_to_choose(placer: Placer, batch: Sequence[Task]) -> Tie | None:
    """The gang's tie, if that is hard and no member has decided the domain yet."""
    for tie in placer.domains.ties(batch[0]) if batch else ():
        if not tie.unit.part and tie.limit is not None and not placer.domains.whereabouts(tie.unit):
            return tie
    return None


def homes_to_clear(
    placer: Placer, batch: Sequence[Task], leavers: Iterable[Iterable[Task]] | None = None
) -> Iterator[Trial]:
    """The domains that would hold the gang if pods made way, the emptiest first.

    `leavers` are the only pods that can, in sets of rising cost. A gang with no domain to choose gets one
    trial, which confines nothing.
    """
    if not (tie := free_to_choose(placer, batch)):
        yield nullcontext()
        return
    assert tie.limit is not None
    level, need = tie.limit, Need(placer, batch, placer.could_host)
    rooms = {name: placer.nodes.room(name, soon=True) for name in need.request}
    now = need.covered(level, rooms.__getitem__)
    # Where no member fits yet, the resource that is scarcest still tells the domains apart.
    spare = np.minimum.reduce([need.free(level, name, rooms[name]) / n for name, n in need.request.items()])

    def stages() -> Iterator[Scores]:
        if leavers is None:
            yield need.covered(level, placer.nodes.allocatable.__getitem__)
            return
        yield now
        for tasks in leavers:
            for task in tasks:
                for name, room in rooms.items():
                    room[task.node] += task.shape.request.get(name, 0)
            yield need.covered(level, rooms.__getitem__)

    tried = np.zeros(len(now), np.bool_)
    for covered in stages():
        codes = np.flatnonzero((covered >= 1) & ~tried)
        for code in codes[np.lexsort((-spare[codes], -now[codes]))].tolist():
            tried[code] = True
            yield placer.domains.confined(tie.unit, level, code)
