"""Each node's free CPUs: its exporter's report, brought up to date with the pods that are on it."""

from collections import defaultdict
from collections.abc import Iterable
from operator import add
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pumice.api.numa import Numatopology, pinned_cpus
from pumice.scheduler.plugins.numa.layout import Counts, Layout, take
from pumice.scheduler.plugins.numa.report import Report
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import PROMISED, Status, Task

_SPARE_LAYOUTS = 1024


class Books:
    """A row is worked out afresh from what is on it, so there is nothing to undo."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._pinned: WeakKeyDictionary[Shape, tuple[int, ...] | None] = WeakKeyDictionary()
        self._arrivals: dict[int, dict[Task, None]] = defaultdict(dict)
        """By row, the tasks that pin CPUs, in the order in which the kubelet will meet them."""
        self._reports: dict[int, Report] = {}
        self._stale: set[int] = set()
        self._epoch, self._touches = -1, 0
        self.layouts = [Layout()]
        """Only grows, until it is replaced by another list."""
        self._code_of = {Layout(): 0}
        self._codes: NDArray[np.intp] = np.zeros((2, 0), np.intp)

    def pinned(self, shape: Shape) -> tuple[int, ...] | None:
        if shape not in self._pinned:
            self._pinned[shape] = pinned_cpus(shape.spec)
        return self._pinned[shape]

    def track(self, task: Task, sign: int) -> None:
        # The kubelet knows nothing of reserved room, and its owner must not find it in the way.
        if not self.pinned(task.shape) or isinstance(task.pod, StandIn):
            return
        row = task.node
        self._stale.add(row)
        if sign > 0:
            # A victim that is off its node for a trial keeps its turn.
            self._arrivals[row] = {
                other: None
                for other in (*self._arrivals[row], task)
                if other.node == row or (other.status is Status.PENDING and other.pod.spec.node_name)
            }

    def codes(self) -> NDArray[np.intp]:
        """For each row, its place in `layouts`."""
        nodes = self._state.nodes
        if len(self.layouts) > 2 * len(nodes) + _SPARE_LAYOUTS or self._codes.shape[1] != len(nodes):
            self.layouts, self._code_of = [Layout()], {Layout(): 0}
            self._codes = np.zeros((2, len(nodes)), np.intp)
            self._stale = set(range(len(nodes)))
        if (self._epoch, self._touches) != (nodes.epoch, nodes.touches):
            rows = nodes.touched_since(self._touches) if self._epoch == nodes.epoch else slice(None)
            self._read_reports(range(len(nodes)) if isinstance(rows, slice) else rows.tolist())
            self._epoch, self._touches = nodes.epoch, nodes.touches
        while self._stale:
            self._review(self._stale.pop())
        codes: NDArray[np.intp] = self._codes[int(self._state.neighbours.soon)]
        return codes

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

    def _review(self, row: int) -> None:
        if not (report := self._reports.get(row)) or not report.layout.policy:
            self._codes[:, row] = 0
            return
        tasks = [task for task in self._arrivals.get(row, ()) if task.node == row]
        unreported = self._unreported(report, tasks)
        soon = self._free(report, [t for t in tasks if t.status is not Status.RELEASING], unreported)
        now = self._free(report, [t for t in tasks if t.status not in PROMISED], unreported)
        for view, free in enumerate((tuple(map(min, now, soon)), soon)):
            if (layout := report.layout._replace(free=free)) not in self._code_of:
                self._code_of[layout] = len(self.layouts)
                self.layouts.append(layout)
            self._codes[view, row] = self._code_of[layout]

    def _unreported(self, report: Report, tasks: list[Task]) -> set[Task]:
        """CPUs that are taken by nobody in particular are put down to the earliest bound pods."""
        nameless, unreported = report.nameless, set()
        for task in tasks:
            cpus = sum(self.pinned(task.shape) or ())
            if task.pod.spec.node_name and cpus <= nameless:
                nameless -= cpus
            elif not report.entry(task.pod):
                unreported.add(task)
        return unreported

    def _free(self, report: Report, tasks: list[Task], unreported: set[Task]) -> Counts:
        free = report.layout.free
        for gone in report.held.keys() - {report.entry(task.pod) for task in tasks}:
            free = tuple(map(add, free, report.held[gone]))
        for task in tasks:
            for cpus in (self.pinned(task.shape) or ()) if task in unreported else ():
                free = take(report.layout.sizes, free, cpus)
        return free
