"""Chooses devices on one node for all of a pod's claims, backtracking where requests compete."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from pumice.api.kubernetes.devices import (
    MOST_DEVICES,
    AllocatedDevices,
    Allocation,
    DeviceClaim,
    DeviceClass,
    DeviceResult,
    ExactRequest,
)
from pumice.api.kubernetes.selectors import NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.meta import Json
from pumice.scheduler.dra.inventory import Entry, Inventory, Selection

MOST_TRIES = 20_000
"""For one pod on one node. The core reads no clock, so a search is bounded by work."""


class Option(NamedTuple):
    """One way to meet a request."""

    name: str
    request: ExactRequest
    selection: Selection

    @property
    def takes_all(self) -> bool:
        return self.request.allocation_mode == "All"


class Pick(NamedTuple):
    claim: int
    option: Option
    devices: tuple[int, ...]


class GaveUp(Exception):
    pass


class Demand:
    """The claims of a pod that have no devices yet. Their classes must exist."""

    def __init__(
        self, claims: Sequence[DeviceClaim], classes: Mapping[str, DeviceClass], inventory: Inventory
    ) -> None:
        def option(name: str, request: ExactRequest) -> Option:
            of_class = classes[request.device_class_name].spec.selectors
            return Option(name, request, inventory.select(of_class, request.selectors))

        self.claims, self._classes, self._inventory = claims, classes, inventory
        self.requests = [
            (n, [option(*pair) for pair in request.alternatives.items()])
            for n, claim in enumerate(claims)
            for request in claim.requests
        ]
        self._tries = 0

    def search(self, row: int) -> list[Pick] | None:
        self._tries = 0
        return self._extend([], self._inventory.within_reach(row))

    def allocations(self, picks: list[Pick], node: str) -> list[Allocation]:
        return [
            self._allocation(claim, [pick for pick in picks if pick.claim == n], node)
            for n, claim in enumerate(self.claims)
        ]

    def _extend(self, picks: list[Pick], reach: list[int]) -> list[Pick] | None:
        if len(picks) == len(self.requests):
            return picks
        claim, options = self.requests[len(picks)]
        for option in options:
            for devices in self._choices(claim, option, picks, reach):
                self._tries += 1
                if self._tries > MOST_TRIES:
                    raise GaveUp
                if found := self._extend([*picks, Pick(claim, option, devices)], reach):
                    return found
        return None

    def _choices(
        self, claim: int, option: Option, picks: list[Pick], reach: list[int]
    ) -> Iterator[tuple[int, ...]]:
        entries, used = self._inventory.entries, {n for pick in picks for n in pick.devices}
        matching = [n for n in reach if option.selection.matching[n]]
        count = len(matching) if option.takes_all else option.request.count
        if not 0 < count <= MOST_DEVICES - sum(len(pick.devices) for pick in picks if pick.claim == claim):
            return
        free = [n for n in matching if self._inventory.free[n] and n not in used]
        shared = []
        for constraint in self.claims[claim].constraints:
            if _names(constraint.requests, option.name):
                shared.append(name := constraint.match_attribute)
                bound = (p for p in picks if p.claim == claim and _names(constraint.requests, p.option.name))
                earlier = next((entries[pick.devices[0]].attribute(name) for pick in bound), None)
                free = [n for n in free if (own := entries[n].attribute(name)) and own == (earlier or own)]
        groups: dict[str, list[int]] = {}
        for n in free:
            groups.setdefault(repr([entries[n].attribute(name) for name in shared]), []).append(n)
        for group in groups.values():
            yield from combinations(group, count)

    def _allocation(self, claim: DeviceClaim, picks: list[Pick], node: str) -> Allocation:
        entries = [(pick.option.name, self._inventory.entries[n]) for pick in picks for n in pick.devices]
        config: list[Json] = [
            {**each, "source": "FromClass", "requests": [pick.option.name]}
            for pick in picks
            for each in self._classes[pick.option.request.device_class_name].spec.config
        ]
        config += [
            {**each, "source": "FromClaim"}
            for each in claim.config
            if not each.get("requests") or any(_names(each["requests"], pick.option.name) for pick in picks)
        ]
        results = tuple(DeviceResult(name, *entry.id) for name, entry in entries)
        return Allocation(AllocatedDevices(results, tuple(config)), _reach([e for _, e in entries], node))


def by_class(picks: list[Pick]) -> Counter[str]:
    return Counter(pick.option.request.device_class_name for pick in picks for _ in pick.devices)


def _names(requests: Sequence[str], name: str) -> bool:
    """Whether a list of requests covers this one. An empty one covers all."""
    return not requests or name in requests or name.partition("/")[0] in requests


def _reach(entries: list[Entry], node: str) -> NodeSelector | None:
    if any(entry.slice.node_name for entry in entries):
        return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    # A slice's selector has exactly one term.
    terms = [e.slice.node_selector.node_selector_terms[0] for e in entries if e.slice.node_selector]
    expressions = tuple({each: None for term in terms for each in term.match_expressions})
    fields = tuple({each: None for term in terms for each in term.match_fields})
    return NodeSelector((NodeSelectorTerm(expressions, fields),)) if terms else None
