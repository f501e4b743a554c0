"""Each node's free CPUs: its exporter's report, brought up to date with the pods that are on it."""

from collections import defaultdict
from collections.abc import Iterable
from operator import add
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pumice.api.volcano.numa import Numatopology, pinned_cpus
from pumice.scheduler.plugins.numa.layout import Counts, Layout, take
from pumice.scheduler.plugins.numa.report import Report
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import PROMISED, STAYING, UNBOUND, Status, Task

_MOST_CHANGES = 16_384
_Use = tuple[Status, tuple[int, ...], str | None]
"""A task's status, the CPUs that it pins, and where the report lists it."""


class Books:
    """A row is worked out afresh from what is on it, so there is nothing to undo."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._pinned: WeakKeyDictionary[Shape, tuple[int, ...] | None] = WeakKeyDictionary()
        self._arrivals: dict[int, dict[Task, tuple[int, ...]]] = defaultdict(dict)
        """By row, the tasks that pin CPUs, in the order in which the kubelet will meet them."""
        self._reports: dict[int, Report] = {}
        self._stale: set[int] = set()
        self._epoch, self._touches = -1, 0
        self.layouts = [Layout()]
        """Only grows, until it is replaced by another list."""
        self._code_of: dict[tuple[object, ...], int] = {Layout(): 0}
        self.codes: dict[bool, NDArray[np.intp]] = {soon: np.zeros(0, np.intp) for soon in (False, True)}
        """For each row, its place in `layouts`: now, and once terminating pods are gone."""
        self.changed: list[int] = []
        """The rows that were worked out again, in turn. It starts afresh with `layouts`."""

    def pinned(self, shape: Shape) -> tuple[int, ...] | None:
        try:
            return self._pinned[shape]
        except KeyError:
            return self._pinned.setdefault(shape, pinned_cpus(shape.spec))

    def track(self, task: Task, sign: int) -> None:
        # The kubelet knows nothing of reserved room, and its owner must not find it in the way.
        if not (pinned := self.pinned(task.shape)) or isinstance(task.pod, StandIn):
            return
        row = task.node
        self._stale.add(row)
        if sign > 0:
            arrivals = self._arrivals[row]
            if task.status in UNBOUND:
                arrivals.pop(task, None)  # Others may have been bound since it was last here.
            arrivals[task] = pinned
            # A victim that is off its node for a trial keeps its turn.
            for other in [other for other in arrivals if other.node != row]:
                if not (other.status is Status.PENDING and other.pod.spec.node_name):
                    del arrivals[other]

    def catch_up(self) -> None:
        nodes = self._state.nodes
        if self._epoch == nodes.epoch and self._touches == nodes.touches and not self._stale:
            return
        size = len(nodes)
        if len(self.changed) > 4 * size + _MOST_CHANGES or len(self.codes[False]) != size:
            self.layouts, self._code_of, self.changed = [Layout()], {Layout(): 0}, []
            self.codes = {soon: np.zeros(size, np.intp) for soon in self.codes}
            self._stale = set(range(size))
        rows = nodes.few_touched_since(self._touches, size) if self._epoch == nodes.epoch else None
        self._read_reports(range(size) if rows is None else rows)
        self._epoch, self._touches = nodes.epoch, nodes.touches
        for row in self._stale:
            self.codes[False][row], self.codes[True][row] = self._review(row)
        self.changed += self._stale
        self._stale.clear()

    def _read_reports(self, rows: Iterable[int]) -> None:
        topologies, names = self._state.store[Numatopology], self._state.nodes.names
        for row in rows:
            found, known = topologies.get(names[row]), self._reports.get(row)
            if found and not (known and known.spec is found.spec):
                self._reports[row] = Report(found.spec)
                self._stale.add(row)
            elif known and not found:
                del self._reports[row]
                self._stale.add(row)

    def _review(self, row: int) -> tuple[int, int]:
        if not (report := self._reports.get(row)) or not report.layout.policy:
            return 0, 0
        uses = self._uses(report, row)
        if {status for status, _, _ in uses} <= STAYING:
            code = self._code(report, _free(report, uses))
            return code, code
        soon = _free(report, [use for use in uses if use[0] is not Status.RELEASING])
        now = tuple(map(min, soon, _free(report, [use for use in uses if use[0] not in PROMISED])))
        return self._code(report, now), self._code(report, soon)

    def _code(self, report: Report, free: Counts) -> int:
        fields = (*report.layout[:-1], free)  # Equal to a Layout, and quicker to make.
        if (code := self._code_of.get(fields)) is None:
            code = self._code_of[fields] = len(self.layouts)
            self.layouts.append(Layout(*fields))
        return code

    def _uses(self, report: Report, row: int) -> list[_Use]:
        """CPUs that are taken by nobody in particular are put down to the earliest bound pods."""
        nameless, uses = report.nameless, []
        for task, pinned in self._arrivals.get(row, {}).items():
            if task.node != row:
                continue
            if nameless and task.pod.spec.node_name and sum(pinned) <= nameless:
                nameless -= sum(pinned)
            else:
                uses.append((task.status, pinned, report.entry(task.pod) if report.held else None))
        return uses


def _free(report: Report, uses: list[_Use]) -> Counts:
    free, sizes = report.layout.free, report.layout.sizes
    for gone in report.held.keys() - {entry for _, _, entry in uses} if report.held else ():
        free = tuple(map(add, free, report.held[gone]))
    for _, pinned, entry in uses:
        for cpus in () if entry else pinned:
            free = take(sizes, free, cpus)
    return free
