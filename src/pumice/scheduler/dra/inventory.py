"""The published devices as arrays, so that they are counted for all nodes at once."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumice.api.kubernetes.devices import Device, DeviceId, ResourceSlice, Selector, SliceSpec
from pumice.scheduler.dra.selectors import expression
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.state.nodes import Amounts, Mask, Nodes

_SELECTIONS_KEPT = 256


class Entry(NamedTuple):
    id: DeviceId
    device: Device
    slice: SliceSpec
    obstacle: str
    """Why it cannot be allocated even when it is free."""

    def attribute(self, qualified: str) -> object:
        domain, _, name = qualified.rpartition("/")
        attributes = self.device.attributes
        return attributes.get(qualified) or (attributes.get(name) if domain == self.slice.driver else None)


@dataclass(slots=True)
class Selection:
    """What the selectors of a class and a request say. Each mask has an element for every device."""

    matching: Mask
    failing: Mask
    error: str = ""
    obstacles: dict[str, Mask] = field(default_factory=dict)
    """The nodes with matching devices that cannot be used, by the reason."""


class Inventory:
    """Holds until a slice, a class or a node changes."""

    def __init__(self, slices: Iterable[ResourceSlice], nodes: Nodes, taken: Container[DeviceId]) -> None:
        self.entries: list[Entry] = []
        self._size = len(nodes)
        self._local: dict[int, list[int]] = defaultdict(list)
        self._networked: list[tuple[range, Mask]] = []
        self._selections: dict[tuple[Selector, ...], Selection] = {}
        rows: list[int] = []
        for spec, flaw in _current(slices):
            row = nodes.row_of.get(spec.node_name) if spec.node_name else self._size
            if row is None:
                continue
            span = range(len(rows), len(rows) + len(spec.devices))
            if spec.node_name:
                self._local[row] += span
            else:
                reach = selected(spec.node_selector, nodes) if spec.node_selector else nodes.present
                self._networked.append((span, reach))
            rows += [row] * len(span)
            self.entries += [
                Entry((spec.driver, spec.pool.name, each.name), each, spec, flaw or _unsupported(each, spec))
                for each in spec.devices
            ]
        self._rows = np.array(rows, np.intp)
        self.index = {entry.id: n for n, entry in enumerate(self.entries)}
        self.free = np.array([not (e.obstacle or e.id in taken) for e in self.entries], np.bool_)
        self.versions = np.zeros(self._size, np.int64)
        """Rises for a node when a device within its reach is taken or freed."""

    def mark(self, device: DeviceId, free: bool) -> None:
        if (n := self.index.get(device)) is not None:
            self.free[n] = free and not self.entries[n].obstacle
            self.versions[self._rows[n] if self._rows[n] < self._size else slice(None)] += 1

    def count(self, devices: Mask) -> Amounts:
        """How many of these each node reaches."""
        counts = np.bincount(self._rows[devices], minlength=self._size + 1)[: self._size].astype(np.int64)
        for span, reach in self._networked:
            counts += reach * int(np.count_nonzero(devices[span.start : span.stop]))
        return counts

    def within_reach(self, row: int) -> list[int]:
        return self._local.get(row, []) + [n for span, reach in self._networked if reach[row] for n in span]

    def select(self, of_class: tuple[Selector, ...], own: tuple[Selector, ...]) -> Selection:
        if (found := self._selections.get(selectors := of_class + own)) is None:
            if len(self._selections) >= _SELECTIONS_KEPT:
                self._selections.clear()
            found = self._selections[selectors] = self._select(selectors)
        return found

    def _select(self, selectors: tuple[Selector, ...]) -> Selection:
        found = Selection(np.ones(len(self.entries), np.bool_), np.zeros(len(self.entries), np.bool_))
        for text in (selector.cel.expression for selector in selectors):
            selects = expression(text).selects
            for n in np.flatnonzero(found.matching).tolist():
                entry = self.entries[n]
                if (answer := selects(entry.slice.driver, entry.device)) is not True:
                    found.matching[n] = False
                    if isinstance(answer, str):
                        found.failing[n] = True
                        where = "/".join(entry.id)
                        found.error = found.error or f"selector `{text[:200]}` on device {where}: {answer}"
        for obstacle in sorted({entry.obstacle for entry in self.entries} - {""}):
            having = np.array([entry.obstacle == obstacle for entry in self.entries], np.bool_)
            found.obstacles[obstacle] = self.count(having & found.matching) > 0
        return found


def _current(slices: Iterable[ResourceSlice]) -> Iterable[tuple[SliceSpec, str]]:
    """The slices of each pool's newest generation, with what is wrong with it."""
    pools: dict[tuple[str, str], list[SliceSpec]] = defaultdict(list)
    for each in sorted(slices, key=lambda each: (each.spec.driver, each.spec.pool.name, each.name)):
        pools[each.spec.driver, each.spec.pool.name].append(each.spec)
    for specs in pools.values():
        newest = max(spec.pool.generation for spec in specs)
        current = [spec for spec in specs if spec.pool.generation == newest]
        names = Counter(device.name for spec in current for device in spec.devices)
        flaw = ""
        if len(current) != current[0].pool.resource_slice_count:
            flaw = "in a pool that is being updated"
        elif len(names) != names.total():
            flaw = "in a pool with duplicate device names"
        yield from ((spec, flaw) for spec in current)


def _unsupported(device: Device, spec: SliceSpec) -> str:
    features = {
        "device taints": any(taint.get("effect") != "None" for taint in device.taints),
        "shared counters": device.consumes_counters,
        "per-device node selection": spec.per_device_node_selection,
        "consumable capacity": device.allow_multiple_allocations,
        "binding conditions": device.binding_conditions or device.binds_to_node,
    }
    return next((f"with {name} (not supported by Pumice)" for name, used in features.items() if used), "")
