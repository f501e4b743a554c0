"""Chooses the nodes on which a gang can start soonest, by known end times, or else the emptiest."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from pumice.api.quantity import add
from pumice.api.run_times import expected_end
from pumice.api.volcano.batch import Job, job_of
from pumice.scheduler.eviction.rules import protection
from pumice.scheduler.eviction.terms import Claim
from pumice.scheduler.holding.backfill import lent_until
from pumice.scheduler.placing.placement import Placement, Spots
from pumice.scheduler.state.hold import Hold
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.tasks import STARTED, Status, Task
from pumice.scheduler.topology.search import homes_to_clear

_UNKNOWN = 86400.0
"""To rank nodes, a pod with no known end counts as running this much longer, and again for each strike."""
_NODES_COMPARED = 256
_DOMAINS_COMPARED = 16
_LATE = 60.0
"""This long after its expected end, a pod's end is unknown."""


@dataclass(frozen=True, slots=True)
class Site:
    spots: Spots
    """Empty if the gang's queue would refuse it even with those nodes cleared."""
    in_the_way: list[Task]
    start: float


def fits_empty_nodes(placement: Placement, batch: list[Task]) -> bool:
    """A quick count that rules out most gangs that could never fit."""
    allocatable, counts = placement.state.nodes.allocatable, Counter(task.shape for task in batch)
    for shape, task in {task.shape: task for task in batch}.items():
        copies = np.minimum.reduce([allocatable[name] // amount for name, amount in shape.request.items()])
        if np.minimum(copies, len(batch))[placement.placer.could_host(task)].sum() < counts[shape]:
            return False
    return True


class Survey:
    """One search, which changes nothing. While it runs, a pod that is taken to have ended is PENDING."""

    def __init__(self, placement: Placement, claim: Claim, hold: Hold) -> None:
        self._placement, self._plan, self._placer = placement, placement.plan, placement.placer
        self._nodes = placement.state.nodes
        self._claim, self._strikes, self._held = claim, hold.strikes, hold.rows
        self._ends: dict[Task, float] = {}

    def run(self) -> Site | None:
        """None if the gang would not start however long it waited."""
        spots = self._in_soonest_domain() or self._anywhere()
        if not spots:
            return None
        gone: list[Task] = []
        with self._placement.state.neighbours.once_terminated(), self._plan.attempt():
            for task, row in spots:
                gone += self._clear(task, row) or ()
            for task, _ in spots:
                self._plan.move(task, Status.PENDING)
            if self._within_quota():
                return Site(spots, gone, max(map(self._end, gone), default=self._claim.now))
            self._take_off(t for gang in self._claim.gang.queue.gangs.values() for t in gang.having(*STARTED))
            return Site([], [], math.inf) if self._within_quota() else None

    def _within_quota(self) -> bool:
        return not self._placement.tiers.limit(self._claim.gang.queue, self._claim.request)

    def _in_soonest_domain(self) -> Spots | None:
        found = []
        for home in islice(homes_to_clear(self._placer, self._claim.batch), _DOMAINS_COMPARED):
            with home:
                found.append(self._soonest())
        return min(filter(None, found), key=lambda each: each[0], default=(0, None))[1]

    def _soonest(self) -> tuple[float, Spots] | None:
        """With a guess at when the last of the spots is free."""
        spots: Spots = []
        start = self._claim.now
        with self._placement.state.neighbours.once_terminated(), self._plan.attempt():
            for _, group in groupby(self._placement.in_order(self._claim.batch), lambda task: task.shape):
                tasks = list(group)
                hosts = self._shortlist(tasks[0])
                rows = sorted((self._cost(tasks[0], row), row) for row in hosts)
                for task in tasks:
                    while rows and self._clear(task, rows[0][1]) is None:
                        heapq.heappop(rows)
                    if not rows:
                        return None
                    spots.append((task, row := task.node))
                    (when, _), _ = heapq.heapreplace(rows, (self._cost(task, row), row))
                    start = max(start, when)
        return start, spots

    def _shortlist(self, task: Task) -> set[int]:
        """The emptiest nodes and those held so far, since reading the end of every pod is slow."""
        hosts, request = self._placer.could_host(task), task.shape.request
        free = np.minimum.reduce(
            [self._placer.nodes.room(name, True) / amount for name, amount in request.items()]
        )
        rows = np.flatnonzero(hosts)
        emptiest = rows[np.argsort(-free[rows], kind="stable")]
        most = max(_NODES_COMPARED, 4 * len(self._claim.batch))
        return {*emptiest[:most].tolist(), *(row for row in self._held if hosts[row])}

    def _anywhere(self) -> Spots:
        """Affinity and spread can defeat a choice made pod by pod, so ask about the empty cluster too."""
        with self._plan.attempt():
            self._take_off(task for row, _ in self._nodes for task in self._leavers(row))
            return [
                (task, task.node) for task in self._placement.pipeline(self._claim.gang, self._claim.batch)
            ]

    def _take_off(self, tasks: Iterable[Task]) -> None:
        for task in list(tasks):
            self._plan.move(task, Status.PENDING)

    def _cost(self, task: Task, row: int) -> tuple[float, float]:
        """When the node will have room for the task, and how much of that room is taken now."""
        lacking = self._placer.lacking(task.shape, row)
        taken = max((lack / task.shape.request[name] for name, lack in lacking.items()), default=0.0)
        when = self._claim.now
        for leaver in self._leavers(row) if lacking else ():
            if lacking.keys() & leaver.shape.request.keys():
                when = self._guess(leaver)
                add(lacking, leaver.shape.request, -1)
                lacking = {name: lack for name, lack in lacking.items() if lack > 0}
        return math.inf if lacking else when, taken

    def _clear(self, task: Task, row: int) -> list[Task] | None:
        """Let the node's pods end in turn until the task fits, put it there, and name them."""
        gone, leavers = [], self._leavers(row)
        with self._plan.attempt() as attempt:
            while (lacking := self._placer.lacking(task.shape, row)) or not self._placer.passes(task, row):
                helps = (t for t in leavers if not lacking or lacking.keys() & t.shape.request.keys())
                if not (leaver := next(helps, None)):
                    return None
                leavers.remove(leaver)
                gone.append(leaver)
                self._plan.move(leaver, Status.PENDING)
            self._plan.move(task, Status.PIPELINED, row)
            attempt.keep()
        return gone

    def _leavers(self, row: int) -> list[Task]:
        tasks = (t for t in self._nodes.tasks[row] if t.status in STARTED or t.status is Status.PLACED)
        return sorted((task for task in tasks if not _stays(task)), key=self._guess)

    def _guess(self, task: Task) -> float:
        end = self._end(task)
        return end if end < math.inf else self._claim.now + _UNKNOWN * (1 + self._strikes[task])

    def _end(self, task: Task) -> float:
        if (end := self._ends.get(task)) is None:
            now, pod = self._claim.now, task.pod
            end = expected_end(job_of(pod, self._placement.state.store[Job]), pod, now)
            if (until := lent_until(task)) and not protection(task, self._placement.tiers, self._claim):
                end = max(min(until, end or until), now)  # It can be evicted if it overruns.
            end = self._ends[task] = math.inf if end is None or end < now - _LATE else max(end, now)
        return end


def _stays(task: Task) -> bool:
    """A node's own daemons are there even when it is empty, and so is reserved room."""
    if isinstance(task.pod, StandIn):
        return True
    return (owner := task.pod.controller) is not None and owner.kind in ("DaemonSet", "Node")
