"""Where a task may go, given where its gang and its sub-group are. Nothing of this is stored."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.api import keys
from pumice.api.volcano.scheduling import NetworkTopology
from pumice.api.volcano.topology import HyperNode
from pumice.scheduler.reasons import Refusal, Stage, pre_filter
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.state import State
from pumice.scheduler.state.sub_groups import SubGroups
from pumice.scheduler.state.tasks import STARTED, Status, SubGroupKey, Task
from pumice.scheduler.topology.network import Network

_ANCHORING = (*sorted(STARTED), Status.PLACED, Status.PIPELINED)
_NO_PLUGIN = (
    'a hard networkTopology needs the plugin "network-topology-aware", '
    "which the scheduler configuration lacks"
)

Whereabouts = list[Counter[int]]
"""For each level, how many members each domain has."""


class Unit(NamedTuple):
    """A whole gang, or one of its sub-groups."""

    gang: Gang
    part: SubGroupKey | None


class Tie(NamedTuple):
    """What binds a task to a unit."""

    unit: Unit
    limit: int | None
    """The highest level that the unit may span. None if closeness is only preferred."""


@dataclass(frozen=True, slots=True)
class Settings:
    weights: Mapping[str, float]
    """Of the resources by which a domain is full."""
    most_cleared: int
    """In how many domains to look for victims."""


@dataclass(slots=True)
class _Book:
    sub_groups: SubGroups
    parts: dict[SubGroupKey | None, Whereabouts] = field(default_factory=dict)


class Domains:
    def __init__(self, state: State, settings: Settings | None = None) -> None:
        """Without the plugin's settings, a hard wish is refused everywhere and a soft one is ignored."""
        self.settings = settings or Settings({}, 0)
        self._enabled = settings is not None
        self._state = state
        self._network: Network | None = None
        self._books: dict[Gang, _Book] = {}
        self._trials: dict[Unit, Mask] = {}

    @property
    def network(self) -> Network:
        state = self._state
        if not self._network or self._network.epoch != state.nodes.epoch:
            self._network = Network(state.store[HyperNode] if self._enabled else {}, state.nodes)
            self._books.clear()
        return self._network

    def governs(self, task: Task) -> bool:
        """Whether its gang has any wish. This is all that other tasks pay."""
        if not (task.gang and task.gang.group):
            return False
        spec = task.gang.group.spec
        may_wish = spec.network_topology or spec.sub_group_policy or task.gang.reserves
        return bool(may_wish and _wishes(self._subject(task).gang))

    def ties(self, task: Task) -> list[Tie]:
        """The gang's, and then the sub-group's."""
        if not (self.governs(task) and self.network.levels):
            return []
        subject, ties = self._subject(task), []
        assert subject.gang and subject.gang.group
        wishes: dict[SubGroupKey | None, NetworkTopology | None] = {
            None: subject.gang.group.spec.network_topology
        }
        if part := subject.sub_group:
            wishes[part] = subject.gang.sub_groups.policies[part.policy].network_topology
        for part, wish in wishes.items():
            if wish:
                limit = self.network.level_of(wish) if _hard(wish) else None
                unit = self._unit(task, Unit(subject.gang, part))
                ties.append(Tie(unit, limit if isinstance(limit, int) else None))
        return ties

    def kind(self, task: Task) -> Hashable:
        """Equal for tasks that the network treats alike, and None if it makes no difference."""
        if not self.governs(task):
            return None
        if task.gang and task.gang.reserves:
            return task
        anchored = [tie.unit for tie in self.ties(task) if self.whereabouts(tie.unit)]
        limits = [(bool(tie.unit.part), tie.limit) for tie in self.ties(task)]
        return self._problem(task.gang), *limits, *anchored

    def refusals(self, task: Task) -> list[Refusal]:
        if not self.governs(task):
            return []
        if problem := self._problem(self._subject(task).gang):
            return [pre_filter(problem, self._state.nodes)]
        refusals = []
        for unit, limit in self.ties(task):
            stage = Stage.SUB_GROUP_DOMAIN if unit.part else Stage.GANG_DOMAIN
            if limit is not None:
                refusals.append(self._refusal(unit, limit, stage))
            if (outside := self._trials.get(unit)) is not None:
                noun = "domain" if limit is None else self.network.nouns[limit]
                refusals.append(Refusal(f"node(s) were in another {noun}", outside, stage))
        return refusals

    def allows(self, task: Task, row: int) -> bool:
        return not any(refusal.nodes[row] for refusal in self.refusals(task))

    @contextmanager
    def confined(self, unit: Unit, level: int, code: int) -> Iterator[None]:
        """Try the unit in one domain. Within another trial, it is in both."""
        outside, outer = self.network.outside(level, code), self._trials.get(unit)
        self._trials[unit] = outside if outer is None else outside | outer
        try:
            yield
        finally:
            if outer is None:
                del self._trials[unit]
            else:
                self._trials[unit] = outer

    def whereabouts(self, unit: Unit) -> Whereabouts | None:
        """None if no member is on a node."""
        gang, network = unit.gang, self.network
        book = self._books.get(gang)
        if not book or book.sub_groups is not gang.sub_groups:
            book = self._book_of(gang, gang.having(*_ANCHORING), network)
            # A stand-in's sub-group is that of its pod, which may go at any time.
            if book.parts and not gang.reserves:
                self._books[gang] = book
        if unit.part not in book.parts and gang.count(Status.RELEASING):
            # An eviction may yet be called off.
            spared = [task for task in gang.having(Status.RELEASING) if not task.pod.terminating]
            book = self._book_of(gang, spared, network)
        return book.parts.get(unit.part)

    def track(self, task: Task, sign: int) -> None:
        if not (self._books and task.gang and (book := self._books.get(task.gang))):
            return
        network = self._network
        assert network
        current = network.epoch == self._state.nodes.epoch and book.sub_groups is task.gang.sub_groups
        if current and task.status in _ANCHORING:
            _count(book, task.sub_group, task.node, sign, network)
        if not (current and book.parts):
            del self._books[task.gang]

    def _book_of(self, gang: Gang, members: list[Task], network: Network) -> _Book:
        book = _Book(gang.sub_groups)
        for member in members:
            _count(book, self._subject(member).sub_group, member.node, 1, network)
        return book

    def _subject(self, task: Task) -> Task:
        """A migration's Reservation answers to the wishes of the pod that it is for."""
        if task.gang and task.gang.reserves:
            return self._state.tasks.get(task.pod.annotations.get(keys.REPLACES, ""), task)
        return task

    def _unit(self, task: Task, unit: Unit) -> Unit:
        """Reservations for every member of a unit need only stay with each other."""
        if not task.gang or task.gang is unit.gang:
            return unit
        moving = set(map(self._subject, task.gang.having(*task.gang.tasks)))
        members = (t for t in unit.gang.having(*_ANCHORING) if unit.part in (None, t.sub_group))
        return Unit(task.gang, unit.part) if moving.issuperset(members) else unit

    def _problem(self, gang: Gang | None) -> str | None:
        for wish in filter(_hard, _wishes(gang)):
            if not self._enabled:
                return _NO_PLUGIN
            if isinstance(problem := self.network.level_of(wish), str):
                return problem
        return None

    def _refusal(self, unit: Unit, level: int, stage: Stage) -> Refusal:
        network, whose = self.network, "sub-group" if unit.part else "gang"
        noun = network.nouns[level]
        if not (found := self.whereabouts(unit)):
            return Refusal(f"node(s) were in no {noun}", network.outside(level, 0), stage)
        if not (code := home_of(found[level])):
            reason = f"node(s) could not join the {whose}, whose pods are in no {noun}"
            return Refusal(reason, self._state.nodes.present, stage)
        reason = f'node(s) were outside the {whose}\'s {noun} "{network.names[code]}"'
        return Refusal(reason, network.outside(level, code), stage)


def home_of(members: Counter[int]) -> int:
    """An edit of the HyperNodes can leave a unit in several domains. The one with most of it counts."""
    return max(members, key=lambda code: (code > 0, members[code], -code))


def _count(book: _Book, part: SubGroupKey | None, row: int, sign: int, network: Network) -> None:
    for key in (None, part) if part else (None,):
        found = book.parts.get(key) or book.parts.setdefault(key, [Counter() for _ in network.levels])
        for members, codes in zip(found, network.levels, strict=True):
            members[code := codes.item(row)] += sign
            if not members[code]:
                del members[code]
        if not found[0]:
            del book.parts[key]


def _wishes(gang: Gang | None) -> list[NetworkTopology]:
    if not (gang and gang.group):
        return []
    spec = gang.group.spec
    wishes = [policy.network_topology for policy in spec.sub_group_policy if policy.network_topology]
    return [spec.network_topology, *wishes] if spec.network_topology else wishes


def _hard(wish: NetworkTopology) -> bool:
    return wish.mode != "soft"
