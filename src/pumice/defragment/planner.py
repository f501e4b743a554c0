"""Finds the cheapest moves after which a gang fits. The books are as they were when it returns."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import ObjectMeta
from pumice.api.quantity import Resources, add
from pumice.defragment.movable import Movable, Unit
from pumice.scheduler.placing.placement import Miss, Placement, Spots
from pumice.scheduler.state.gangs import Gang, dominant_share, total_request
from pumice.scheduler.state.nodes import Amounts, Mask
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import Status, Task

_MOST_FAILED_TRIES = 100

Cost = tuple[int, float]
"""How many pods move, and then how large a share of the cluster they are."""


@dataclass(frozen=True, slots=True)
class Solution:
    spots: Spots
    units: list[Unit]
    targets: dict[Task, int]


class Planner:
    """One search. While it runs, a pod that is to move is PENDING, and the gang's members are PLACED."""

    def __init__(self, placement: Placement, gang: Gang, movable: Movable, nodes: Mask) -> None:
        """Only `nodes` may be cleared."""
        self._placement, self._plan, self._placer = placement, placement.plan, placement.placer
        self._gang, self._movable, self._clearable = gang, movable, nodes
        self._nodes = placement.state.nodes
        self._held = np.zeros(len(self._nodes), np.bool_)
        self._units: list[Unit] = []
        self._origins: dict[Task, tuple[Status, int]] = {}
        self._targets: dict[Task, int] = {}
        self._shortlists: dict[Shape, list[tuple[Cost, int]]] = {}
        self._gaps: dict[Shape, tuple[int, Amounts]] = {}
        self._tries_left = _MOST_FAILED_TRIES

    def run(self, batch: list[Task]) -> Solution | None:
        spots: Spots = []
        with self._plan.attempt():
            for task in self._placement.in_order(batch):
                if (row := self._free_node(task)) is None and (row := self._clear_node(task)) is None:
                    return None
                self._held[row] = True
                self._gaps.clear()
                self._plan.move(task, Status.PLACED, row)
                spots.append((task, row))
            targets = self._find_targets(self._origins, self._held)
        return Solution(spots, self._units, targets) if targets and self._works(spots, targets) else None

    def _free_node(self, task: Task) -> int | None:
        """One that is held anyway, or else one that no moved pod needs."""
        scores = self._placer.scores(task)
        feasible, spare = scores > -np.inf, np.ones_like(self._held)
        spare[list(self._targets.values())] = False
        for among in (feasible & self._held, feasible & spare, feasible):
            if among.any():
                return int(np.where(among, scores, -np.inf).argmax())
        return None

    def _clear_node(self, task: Task) -> int | None:
        for row, units in self._cheapest_first(task):
            if self._movable.affords([*self._units, *units]) and self._try(task, row, units):
                # Another member may be cheapest to fit on the same node.
                heapq.heappush(self._shortlists[task.shape], ((1, 0.0), row))
                return row
        return None

    def _cheapest_first(self, task: Task) -> Iterator[tuple[int, list[Unit]]]:
        """A node's pods are looked at only when no other node could be cheaper."""
        if (shortlist := self._shortlists.get(task.shape)) is None:
            shortlist = self._shortlists[task.shape] = self._shortlist(task)
        while shortlist and self._tries_left:
            bound, row = heapq.heappop(shortlist)
            lacks = self._placer.lacking(task.shape, row, soon=False)
            others = self._placeable(row, lacks)
            if not lacks or (fewest := _fewest(others, lacks)) is None:
                continue
            if fewest > bound[0]:
                heapq.heappush(shortlist, ((fewest, dominant_share(lacks, self._nodes.total)), row))
                continue
            if not (units := self._cover(lacks, others)):
                continue
            if (cost := self._cost(units)) > bound:
                heapq.heappush(shortlist, (cost, row))
            else:
                yield row, units

    def _shortlist(self, task: Task) -> list[tuple[Cost, int]]:
        """From the columns alone, the least that each node can cost: one pod of just the size that lacks."""
        lack = np.zeros(len(self._nodes))
        for name, amount in task.shape.request.items():
            if name != "pods":
                short = amount - self._placer.nodes.room(name, soon=False)
                lack = np.maximum(lack, short / (self._nodes.total.get(name) or 1))
        rows = np.flatnonzero(self._placer.could_host(task) & self._clearable)
        return sorted(
            ((1, share), row) for share, row in zip(lack[rows].tolist(), rows.tolist(), strict=True)
        )

    def _placeable(self, row: int, lacks: Resources) -> list[Task]:
        """The node's pods that have some of what it lacks, and that are small enough for a gap elsewhere."""
        others = (task for task in self._nodes.tasks[row] if lacks.keys() & task.shape.request.keys())
        return [task for task in others if self._gaps_for(task.shape, row)]

    def _gaps_for(self, shape: Shape, row: int) -> int:
        """For how many such pods the other nodes have room, after the moves so far."""
        if (shape := shape.plain) not in self._gaps:
            rooms = {name: self._placer.nodes.room(name, soon=False) for name in shape.request}
            for task, target in self._targets.items():
                for name, room in rooms.items():
                    room[target] -= task.shape.request.get(name, 0)
            copies = np.minimum.reduce([room // shape.request[name] for name, room in rooms.items()])
            copies = np.where(self._held, 0, np.clip(copies, 0, 2**31))
            self._gaps[shape] = int(copies.sum()), copies
        total, copies = self._gaps[shape]
        return total - int(copies[row])

    def _cover(self, lacks: Resources, others: list[Task]) -> list[Unit]:
        """Few units whose going frees what a node lacks, or none if all of them would not."""
        frees: dict[Unit, Resources] = {}
        offered = Counter[Shape]()
        for other in others:
            if offered[other.shape] < self._gaps_for(other.shape, other.node) and (unit := self._unit(other)):
                offered[other.shape] += 1
                add(frees.setdefault(unit, {}), other.shape.request)
        chosen: list[Unit] = []

        def still_lacking(units: list[Unit]) -> Resources:
            left = {name: n - sum(frees[unit].get(name, 0) for unit in units) for name, n in lacks.items()}
            return {name: n for name, n in left.items() if n > 0}

        def worth(unit: Unit) -> tuple[float, float]:
            covered = sum(min(frees[unit].get(name, 0), n) / lacks[name] for name, n in left.items())
            return covered / len(unit.tasks), -self._cost([unit])[1]

        if still_lacking(list(frees)):
            return []
        while left := still_lacking(chosen):
            chosen.append(max((unit for unit in frees if unit not in chosen), key=worth))
        for unit in chosen.copy():
            if not still_lacking([other for other in chosen if other is not unit]):
                chosen.remove(unit)
        return chosen

    def _unit(self, task: Task) -> Unit | None:
        unit = self._movable.unit(task)
        if not unit or unit.gang is self._gang or unit.gang.priority > self._gang.priority:
            return None
        return None if any(member in self._origins for member in unit.tasks) else unit

    def _cost(self, units: list[Unit]) -> Cost:
        tasks = [task for unit in units for task in unit.tasks]
        return len(tasks), dominant_share(total_request(tasks), self._nodes.total)

    def _try(self, task: Task, row: int, units: list[Unit]) -> bool:
        leaving = {member: (member.status, member.node) for unit in units for member in unit.tasks}
        held = self._held.copy()
        held[row] = True
        with self._plan.attempt() as attempt:
            for member in leaving:
                self._plan.move(member, Status.PENDING)
            fits = self._placer.has_room(task, row, soon=False)
            if fits and (targets := self._find_targets(self._origins | leaving, held)):
                attempt.keep()
                self._units += units
                self._origins |= leaving
                self._targets = targets
                return True
        self._tries_left -= 1
        return False

    def _find_targets(self, origins: dict[Task, tuple[Status, int]], held: Mask) -> dict[Task, int]:
        """For all of them or none. Room is reserved before a pod leaves, so its own is not yet free."""
        targets = {}
        with self._plan.attempt():
            for task, origin in origins.items():
                self._plan.move(task, *origin)
            for task in self._placement.in_order(list(origins)):
                # A pod is no obstacle to its own successor, whatever its claims and anti-affinity.
                with self._plan.attempt():
                    self._plan.move(task, Status.PENDING)
                    feasible = self._placer.feasible(successor := _successor(task))
                feasible &= ~held & (self._placer.copies_by_node(task.shape, soon=False) > 0)
                unit = self._movable.unit(task)
                assert unit
                # As in the job, no member may take the node of the pod that it names.
                feasible[[task.node, unit.nodes[0]]] = False
                for refusal in self._placer.domains.refusals(task):
                    feasible &= ~refusal.nodes
                if not feasible.any():
                    return {}
                # The smallest gap that takes it, so that the move does not scatter room anew.
                request = task.shape.request
                scarcest = max(
                    request, key=lambda name: dominant_share({name: request[name]}, self._nodes.total)
                )
                targets[task] = int(
                    np.where(feasible, self._placer.nodes.room(scarcest, soon=False), np.inf).argmin()
                )
                self._plan.move(successor, Status.PLACED, targets[task])
        return targets

    def _works(self, spots: Spots, targets: dict[Task, int]) -> bool:
        """With every pod moved, the gang must fit where it is held, and the scheduler must find it room."""
        with self._plan.attempt():
            for task, row in targets.items():
                self._plan.move(task, Status.PENDING)
                self._plan.move(_successor(task), Status.PLACED, row)
            with self._plan.attempt():
                if not self._placement.occupy(spots, Status.PLACED):
                    return False
            return not isinstance(self._placement.place(self._gang, [task for task, _ in spots]), Miss)


def _fewest(tasks: list[Task], lacks: Resources) -> int | None:
    """By their sizes alone, how many of the pods must go at least. None if all would not do."""
    fewest = 0
    for name, lack in lacks.items():
        freed = list(accumulate(sorted((task.shape.request.get(name, 0) for task in tasks), reverse=True)))
        if (position := bisect_left(freed, lack)) == len(freed):
            return None
        fewest = max(fewest, position + 1)
    return fewest


def _successor(task: Task) -> Task:
    """In no gang, since a migration is charged once, and with no name or owner that a Reservation knows."""
    pod = task.pod
    metadata = ObjectMeta(namespace=pod.namespace, uid=pod.uid, labels=pod.labels)
    return Task(Pod(metadata, replace(pod.spec, node_name="")), task.shape, None)
