"""Nodes as NumPy columns: one row for each node, so that a question is answered for all at once."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pumice.api.kubernetes.node import Node
from pumice.api.quantity import Resources, add
from pumice.api.volcano.cards import REGISTER, UNHEALTHY, offer_of
from pumice.api.volcano.oversubscription import oversubscription
from pumice.scheduler.state.images import Images
from pumice.scheduler.state.tasks import OCCUPYING, Task

Mask = NDArray[np.bool_]
Amounts = NDArray[np.int64]
Scores = NDArray[np.float64]
Rows = NDArray[np.intp] | slice

V = TypeVar("V")

ALL = slice(None)
FEW_ROWS = 16
"""Up to so many rows, plain Python is quicker than NumPy."""
_LARGEST_NODE = 2**61
_TRIM_EVERY = 1024


class Columns:
    """An int64 column for each resource. One that was never written reads as zeros."""

    def __init__(self) -> None:
        self._columns: dict[str, Amounts] = {}
        self._zeros: Amounts = np.zeros(0, np.int64)

    def __getitem__(self, name: str) -> Amounts:
        return self._columns.get(name, self._zeros)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def add(self, row: int, amounts: Resources, times: int) -> None:
        for name, amount in amounts.items():
            if (column := self._columns.get(name)) is None:
                column = self._columns[name] = self._zeros.copy()
            column[row] += amount * times

    def row(self, row: int) -> tuple[int, ...]:
        return tuple([column.item(row) for column in self._columns.values()]) if self._columns else ()

    def grow(self, extra: int) -> None:
        self._zeros = np.pad(self._zeros, (0, extra))
        self._columns = {name: np.pad(column, (0, extra)) for name, column in self._columns.items()}


@dataclass(frozen=True, slots=True)
class Groups(Generic[V]):
    """Nodes grouped by something that they have, such as a label's value."""

    code_of: dict[V | None, int]
    """Code 0 is None: the node lacks it, or the row is empty."""
    codes: NDArray[np.intp]

    def where(self, test: Callable[[V | None], bool]) -> Mask:
        """Ask once for each distinct value, and spread the answers over the nodes."""
        return np.fromiter(map(test, self.code_of), np.bool_, len(self.code_of))[self.codes]

    def among(self, values: tuple[V, ...]) -> Mask:
        chosen = np.zeros(len(self.code_of), np.bool_)
        chosen[[self.code_of[value] for value in values if value in self.code_of]] = True
        return chosen[self.codes]


def _essence(node: Node) -> tuple[object, ...]:
    cards = node.annotations.get(REGISTER), node.annotations.get(UNHEALTHY)
    status = replace(node.status, images=(), conditions=())
    return node.labels, node.spec, status, cards, oversubscription(node)


class Nodes:
    def __init__(self) -> None:
        self.row_of: dict[str, int] = {}
        self.names: list[str] = []
        self.objects: list[Node | None] = []
        """None in a spare row, and in the row of a vanished node that pods still name."""
        self.tasks: list[dict[Task, None]] = []
        self.present: Mask = np.zeros(0, np.bool_)
        self.allocatable = Columns()
        self.used = Columns()
        self.coming = Columns()
        """What terminating pods will free, less what is promised to waiting ones."""
        self.attached = Columns()
        """Volumes, by CSI driver."""
        self.images = Images()
        self.total: Resources = {}
        """What there is to share out: all that nodes offer, and the `excess`."""
        self.excess: dict[int, Resources] = {}
        """By row, what bound pods have beyond a node's offer. It must not pass for others' room."""
        self.total_used: Resources = {}
        self.count = 0
        self.epoch = 0
        """Rises when a node changes in anything but its pods. Cached answers end with it."""
        self._offers: list[Resources] = []
        self._spare: list[int] = []
        self._groups: dict[Hashable, Groups[Any]] = {}
        self._touched: list[int] = []
        self.touches = 0
        """How often any node has been touched."""

    def __len__(self) -> int:
        """The length of every column, which includes spare rows."""
        return len(self.objects)

    def __iter__(self) -> Iterator[tuple[int, Node]]:
        return ((row, node) for row, node in enumerate(self.objects) if node)

    def row(self, name: str) -> int:
        """The node's row. A pod may name a node before it is seen, so this makes one if need be."""
        if (row := self.row_of.get(name)) is None:
            if not self._spare:
                self._grow()
            row = self.row_of[name] = self._spare.pop()
            self.names[row] = name
        return row

    def put(self, name: str, node: Node | None) -> bool:
        """Add, update or remove a node, and tell whether that matters to scheduling."""
        row = self.row(name)
        old, self.objects[row] = self.objects[row], node
        self.images.replace(row, old.status.images if old else (), node.status.images if node else ())
        if old and node and _essence(old) == _essence(node):
            return False
        offer = offer_of(node) if node else {}
        offer = {resource: min(amount, _LARGEST_NODE) for resource, amount in offer.items()}
        for amounts, sign in ((self._offers[row], -1), (offer, 1)):
            self.allocatable.add(row, amounts, sign)
            add(self.total, amounts, sign)
        self._offers[row] = offer
        if joined := (node is not None) - (old is not None):
            self.present[row] = node is not None
            self.count += joined
            for task in self.tasks[row]:
                if task.status in OCCUPYING:
                    add(self.total_used, task.shape.request, joined)
        self.drop_if_unused(row)
        self._new_epoch()
        return True

    def note_excess(self, row: int, excess: Resources) -> bool:
        """Tells whether that is news."""
        if excess == self.excess.get(row, {}):
            return False
        add(self.total, self.excess.pop(row, {}), -1)
        add(self.total, excess)
        if excess:
            self.excess[row] = excess
        self._new_epoch()
        return True

    def offered(self, name: str) -> int:
        return self.total.get(name, 0) - sum(excess.get(name, 0) for excess in self.excess.values())

    def rewire(self) -> None:
        """Note that the network between the nodes changed."""
        self._new_epoch()

    def drop_if_unused(self, row: int) -> None:
        if self.objects[row] is None and not self.tasks[row] and self.names[row]:
            del self.row_of[self.names[row]]
            self.names[row] = ""
            self._spare.append(row)

    def grouped(self, name: Hashable, value_of: Callable[[Node], V | None]) -> Groups[V]:
        """Group nodes by `value_of`. The result is kept under `name` until a node changes."""
        if (groups := self._groups.get(name)) is None:
            code_of: dict[V | None, int] = {None: 0}
            codes = [code_of.setdefault(value_of(node), len(code_of)) if node else 0 for node in self.objects]
            groups = self._groups[name] = Groups(code_of, np.array(codes, np.intp))
        return groups

    def label(self, key: str) -> Groups[str]:
        return self.grouped(("label", key), lambda node: node.labels.get(key))

    def idle(self, name: str, rows: Rows = ALL) -> Amounts:
        """What no pod occupies, though it may be promised to one."""
        return self.allocatable[name][rows] - self.used[name][rows]

    def room(self, name: str, soon: bool, rows: Rows = ALL) -> Amounts:
        """What is idle and not promised. With `soon`, as it will be once terminating pods are gone."""
        if name not in self.coming:
            return self.idle(name, rows)
        coming = self.coming[name][rows]
        return self.idle(name, rows) + (coming if soon else np.minimum(coming, 0))

    # The same for one row, on which NumPy is slow.

    def idle_on(self, row: int, name: str) -> int:
        return self.allocatable[name].item(row) - self.used[name].item(row)

    def room_on(self, row: int, name: str, soon: bool) -> int:
        coming = self.coming[name].item(row)
        return self.idle_on(row, name) + (coming if soon else min(coming, 0))

    def fill(self, row: int) -> Hashable:
        """Equal for nodes that are alike in size and equally full."""
        return self.objects[row] is None, self.used.row(row), self.coming.row(row), *self._offers[row].items()

    def touch(self, row: int) -> None:
        """Note that what is taken of this node changed."""
        self._touched.append(row)
        self.touches += 1
        if not self.touches % _TRIM_EVERY:
            del self._touched[: -len(self.objects)]

    def touched_since(self, touches: int) -> Rows:
        """The rows that were touched since `touches` was read, or all rows if that is quicker."""
        rows = self.few_touched_since(touches, len(self.objects) // 4)
        return ALL if rows is None else np.fromiter(rows, np.intp)

    def few_touched_since(self, touches: int, most: int) -> Collection[int] | None:
        """Likewise, for work that is done row by row. None after more than `most` touches."""
        behind, kept = self.touches - touches, len(self._touched)
        if behind > most or behind > kept:
            return None
        rows = self._touched[kept - behind :]
        return rows if behind < 2 else dict.fromkeys(rows)

    def _grow(self) -> None:
        size = len(self.objects)
        extra = max(size // 8, 4)
        self.names += [""] * extra
        self.objects += [None] * extra
        self.tasks += [{} for _ in range(extra)]
        self._offers += [{} for _ in range(extra)]
        self.present = np.pad(self.present, (0, extra))
        for columns in (self.allocatable, self.used, self.coming, self.attached):
            columns.grow(extra)
        self._spare = list(reversed(range(size, size + extra)))
        self._new_epoch()

    def _new_epoch(self) -> None:
        self.epoch += 1
        self._groups.clear()
