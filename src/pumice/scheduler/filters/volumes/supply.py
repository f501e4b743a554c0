"""What a storage class can give to a claim, as arrays: its free volumes, and room for new ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pumice.api.kubernetes.selectors import NodeSelector, NodeSelectorTerm
from pumice.api.kubernetes.storage import (
    CSIDriver,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    size_of,
)
from pumice.api.meta import Key
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.state import State

Positions = NDArray[np.intp]
NONE = 2**31
"""The position of no volume. It is above all others, so that a minimum passes over it."""


class _Stock:
    """Named things that each serve some nodes. Those with the same selector form a group."""

    def __init__(
        self,
        selectors: dict[Key, NodeSelector | None],
        rows_of: Callable[[NodeSelector | None], Positions],
        booked: Counter[Key],
    ) -> None:
        self.keys = list(selectors)
        self.position = {key: position for position, key in enumerate(selectors)}
        self.booked = np.array([booked[key] for key in selectors], np.int64)
        codes: dict[NodeSelector | None, int] = {}
        self._group = np.array([codes.setdefault(s, len(codes)) for s in selectors.values()], np.intp)
        rows = [rows_of(selector) for selector in codes]
        self._groups = len(codes)
        self._pair_rows = np.concatenate([np.zeros(0, np.intp), *rows])
        self._pair_groups = np.repeat(np.arange(len(rows)), np.array([len(r) for r in rows], np.intp))

    def first(self, usable: Mask, length: int, but: Sequence[Positions] = ()) -> Positions:
        """For each node, the first usable thing that serves it and that none of `but` has for it."""
        best, left = np.full(length, NONE), np.flatnonzero(usable)
        for _ in range(len(but) + 1):
            heads = np.full(self._groups, NONE)
            np.minimum.at(heads, self._group[left], left)
            offered = heads[self._pair_groups]
            for earlier in but:
                offered[offered == earlier[self._pair_rows]] = NONE
            np.minimum.at(best, self._pair_rows, offered)
            left = left[heads[self._group[left]] != left]
        return best


class Supply:
    """Of one class. It ends with the nodes' epoch and the supply's."""

    def __init__(
        self,
        found: StorageClass,
        state: State,
        rows_of: Callable[[NodeSelector | None], Positions],
        booked: Counter[Key],
    ) -> None:
        self._length = len(state.nodes)
        free = sorted(state.storage.free_volumes[found.name].values(), key=lambda v: (v.size, v.name))
        self.volumes = _Stock({v.name: v.spec.node_affinity.required for v in free}, rows_of, booked)
        self._sizes = np.array([volume.size for volume in free], np.int64)
        self._free = free
        self._suiting: dict[str, Mask] = {}

        self.provisions = np.zeros(self._length, np.bool_)
        """The nodes for which the class may make a volume."""
        self.provisions[rows_of(found.topology)] = found.provisions
        driver = state.store[CSIDriver].get(found.provisioner)
        self.tracks_capacity = bool(driver and driver.spec.storage_capacity)
        reports = [c for _, c in sorted(state.storage.capacities[found.name].items()) if c.node_topology]
        topologies = {c.key: c.node_topology.requirements for c in reports if c.node_topology}
        selectors = {
            key: NodeSelector((NodeSelectorTerm(all_of),)) if all_of else None
            for key, all_of in topologies.items()
        }
        self.pools = _Stock(selectors, rows_of, booked)
        self._largest = np.array([c.largest_volume for c in reports], np.int64)
        self._room = np.array([size_of(c.capacity, missing=2**62) for c in reports], np.int64)

    def smallest_volume(self, claim: PersistentVolumeClaim, but: Sequence[Positions]) -> Positions:
        spec = claim.spec
        wants = repr((spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name, spec.selector))
        if wants not in self._suiting:
            self._suiting[wants] = np.array([_suits(volume, claim) for volume in self._free], np.bool_)
        usable = self._suiting[wants] & (self._sizes >= claim.size) & (self.volumes.booked == 0)
        return self.volumes.first(usable, self._length, but)

    def pool_with_room(self, claim: PersistentVolumeClaim) -> Positions:
        booked = self.pools.booked
        usable = (self._largest >= claim.size) & ((booked == 0) | (self._room - booked >= claim.size))
        return self.pools.first(usable, self._length)


class Supplies:
    def __init__(self, state: State) -> None:
        self._state = state
        self._epochs = (-1, -1)
        self._by_class: dict[str, Supply] = {}
        self._booked = Counter[Key]()
        """Volumes by name, and bytes by the key of a CSIStorageCapacity, which has a namespace."""
        self._rows_of = cache(self._rows)

    def __getitem__(self, name: str) -> Supply:
        state = self._state
        if self._epochs != (epochs := (state.nodes.epoch, state.storage.supply_epoch)):
            if self._epochs[0] != epochs[0]:
                self._rows_of.cache_clear()
            self._epochs, self._by_class = epochs, {}
        if name not in self._by_class:
            self._by_class[name] = Supply(state.storage.classes[name], state, self._rows_of, self._booked)
        return self._by_class[name]

    def book(self, key: Key, amount: int) -> None:
        self._booked[key] += amount
        for supply in self._by_class.values():
            for stock in (supply.volumes, supply.pools):
                if key in stock.position:
                    stock.booked[stock.position[key]] += amount
        if not self._booked[key]:
            del self._booked[key]

    def reach(self, volume: PersistentVolume) -> Mask:
        required, nodes = volume.spec.node_affinity.required, self._state.nodes
        return selected(required, nodes) if required else nodes.present

    def _rows(self, selector: NodeSelector | None) -> Positions:
        nodes = self._state.nodes
        return np.flatnonzero(selected(selector, nodes) if selector else nodes.present)


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    selector = claim.spec.selector
    return (
        volume.same_form_as(claim)
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (not selector or selector.matches(volume.labels))
    )
