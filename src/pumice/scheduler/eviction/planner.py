"""Finds victims with which a whole batch fits, and then spares every one that it can."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import groupby, islice

import numpy as np

from pumice.api.quantity import Resources
from pumice.scheduler.eviction.candidates import Candidate, Ranking
from pumice.scheduler.eviction.obstacles import Obstacles
from pumice.scheduler.eviction.rules import Rules
from pumice.scheduler.eviction.terms import Claim
from pumice.scheduler.eviction.victims import Victim, spare_and_nominate
from pumice.scheduler.placing.placement import Placement, Spots
from pumice.scheduler.placing.placer import Fit
from pumice.scheduler.placing.series import MOST_HOMES
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.topology.search import free_to_choose, homes_to_clear


class Planner:
    """One search. While it runs, a victim is PENDING: off its node for every filter, and still in demand."""

    def __init__(self, placement: Placement, claim: Claim, ranking: Ranking) -> None:
        self.obstacles = Obstacles()
        self._placement, self._plan, self._placer = placement, placement.plan, placement.placer
        self._claim, self._rules = claim, Rules(placement.tiers, claim)
        self._pending = placement.pending(claim.gang)
        self._shapes = Counter(task.shape for task in claim.batch)
        self._no_choice = len(self._pending) == len(claim.batch) or len({t.shape for t in self._pending}) == 1
        # A count of free room says nothing of reserved room.
        self._no_choice &= not any(map(self._placer.access.special, claim.batch))
        self._charge = placement.charge(claim.batch)
        self._hosts = {
            task.shape: self._placer.could_host(task) for task in {t.shape: t for t in claim.batch}.values()
        }
        self._entangled = any(
            t.shape.terms or placement.state.neighbours.matching(t.pod) for t in claim.batch
        ) or any(map(self._placer.entangled, claim.batch))
        self._in_parts = any(
            tie.unit.part and tie.limit is not None
            for task in claim.batch
            for tie in self._placer.domains.ties(task)
        )
        self._stream = ranking.candidates(claim, self._rules, self._useful_nodes(), self.obstacles)
        self._seen: list[Candidate] = []
        self._pools: dict[int, dict[Task, Candidate]] = defaultdict(dict)
        self._untried: dict[Shape, list[int]] = {}
        self._lacks: dict[int, Resources] = {}
        self._allowed: set[Task] = set()
        self._victims: list[Victim] = []

    @property
    def found_candidates(self) -> bool:
        return bool(self._seen)

    def run(self) -> list[Victim] | None:
        """On success the victims are RELEASING and the batch is PIPELINED. Otherwise nothing has changed."""
        if not all(hosts.any() for hosts in self._hosts.values()):
            return None
        with self._placement.state.neighbours.once_terminated():
            return self._victims if any(map(self._try, self._ways())) else None

    def evictable(self) -> Iterator[list[Task]]:
        """The candidates that the rules allow, each by itself, in sets of one queue and priority."""

        def read() -> Iterator[Candidate]:
            while self._read_on([]):
                yield self._seen[-1]

        def cost(candidate: Candidate) -> object:
            gang = candidate.task.gang
            return gang and (candidate.surplus, gang.queue, gang.priority)

        for _, alike in groupby(read(), cost):
            yield [c.task for c in alike if c.task not in self._allowed and self._may_take(c.task)]

    def protections(self) -> list[str]:
        """Those that stood in the way of a search that failed."""
        candidates = {candidate.task for candidate in self._seen}
        return self.obstacles.decisive(self._placer, self._shapes, self._hosts, candidates)

    def _ways(self) -> Iterator[Callable[[], Spots | None]]:
        """Node by node is quick, and misses only what depends on other nodes or on the order of members."""
        yield self._make_room
        terms = [term for shape in self._shapes if shape.terms for term in shape.terms.affinity]
        if not (self._entangled or self._in_parts or len({task.shape for task in self._pending}) > 1):
            return
        while self._read_on([]):
            pass
        if terms:
            domains = self._placement.state.nodes.label(terms[0].topology_key).codes
            homes: dict[int, list[Candidate]] = defaultdict(list)
            for candidate in self._seen:
                homes[domains[candidate.task.node]].append(candidate)
            for candidates in sorted(homes.values(), key=len, reverse=True)[:MOST_HOMES]:
                yield partial(self._take_all, candidates)
        yield partial(self._take_all, self._seen)

    def _try(self, way: Callable[[], Spots | None]) -> bool:
        self._victims = []
        with self._plan.attempt() as attempt:
            spots = way()
            if spots is None or not self._make_quota() or (spots := self._fit(spots)) is None:
                return False
            self._victims = spare_and_nominate(self._plan, reversed(self._victims), spots, self._fit)[::-1]
            attempt.keep()
        return True

    def _take_all(self, candidates: list[Candidate]) -> Spots | None:
        for candidate in candidates:
            if candidate.task.status is not Status.PENDING:
                self._take(candidate)
        if not self._make_quota() or (spots := self._fit([])) is None:
            return None
        # Sparing so many one by one would be slow, so first try all those on other nodes at once.
        rows = {row for _, row in spots}
        with self._plan.attempt() as attempt:
            for victim in self._victims:
                if victim.node not in rows:
                    self._plan.move(victim.task, victim.status, victim.node)
            if (without := self._fit(spots)) is None:
                return spots
            attempt.keep()
        self._victims = [victim for victim in self._victims if victim.node in rows]
        return without

    def _useful_nodes(self) -> Mask:
        """A victim helps on a node that could take a member, or anywhere if quota or pod affinity counts."""
        if self._entangled or self._over_quota():
            return self._placement.state.nodes.present
        return reduce(np.logical_or, self._hosts.values())

    def _over_quota(self) -> bool:
        gang, charge = self._claim.gang, self._charge
        return len(charge) > 1 and self._placement.tiers.limit_gang(gang, charge) is not None

    def _make_room(self) -> Spots | None:
        spots: Spots = []
        for task in self._placement.in_order(self._claim.batch):
            if self._in_parts and spots and spots[-1][0].sub_group != task.sub_group:
                self._untried = {}  # Nodes outside one sub-group's domain may suit the next.
            node = self._placer.best_node(task, Fit.SOON)
            if node is None:
                node = next((row for row in self._rows_to_try(task.shape) if self._clear(row, task)), None)
            if node is None:
                return None
            self._plan.move(task, Status.PIPELINED, node)
            self._lacks.pop(node, None)
            spots.append((task, node))
        for task, _ in spots:
            self._plan.move(task, Status.PENDING)
        return spots

    def _rows_to_try(self, shape: Shape) -> Iterator[int]:
        """The first node whose candidates suffice wins, so the dearest victim is as cheap as can be."""
        if shape not in self._untried:
            self._untried, self._lacks = {shape: list(reversed(self._pools))}, {}
        untried = self._untried[shape]
        while untried or self._read_on(untried):
            # A row that worked stays, for the next member.
            if self._hosts[shape][untried[-1]]:
                yield untried[-1]
            untried.pop()

    def _read_on(self, untried: list[int]) -> bool:
        if candidate := next(self._stream, None):
            self._seen.append(candidate)
            self._pools[candidate.task.node][candidate.task] = candidate
            untried.append(candidate.task.node)
        return candidate is not None

    def _clear(self, row: int, task: Task) -> bool:
        """Take victims off the node until the task fits there, or else take none."""
        if self._in_parts and not self._placer.domains.allows(task, row):
            return False
        pool = [candidate for candidate in self._pools[row].values() if candidate.task.node == row]
        if (lacks := self._lacks.get(row)) is None:
            lacks = self._lacks[row] = self._placer.lacking(task.shape, row)
        for name, lack in lacks.items():
            if sum(candidate.task.shape.request.get(name, 0) for candidate in pool) < lack:
                return False
        for candidate in pool.copy():
            if candidate.task not in self._allowed and not self._may_take(candidate.task):
                pool.remove(self._pools[row].pop(candidate.task))
        # A cheap victim that is of no use may spend the budget or the surplus that the useful one needs.
        return self._take_until_it_fits(row, task, pool.copy()) or (
            len(pool) > 1 and self._take_until_it_fits(row, task, pool[::-1])
        )

    def _take_until_it_fits(self, row: int, task: Task, pool: list[Candidate]) -> bool:
        before = len(self._victims)
        with self._plan.attempt() as attempt:
            while (lacking := self._placer.lacking(task.shape, row)) or not self._placer.passes(task, row):
                helps = (c for c in pool if not lacking or lacking.keys() & c.task.shape.request.keys())
                if not (chosen := next(helps, None)):
                    del self._victims[before:]
                    return False
                pool.remove(chosen)
                self._take(chosen)
            attempt.keep()
        return True

    def _make_quota(self) -> bool:
        wanted = self._claim.request.keys() - {"pods"}
        position = 0
        while self._over_quota():
            if position == len(self._seen) and not self._read_on([]):
                return False
            candidate, position = self._seen[position], position + 1
            if candidate.task.status is not Status.PENDING and wanted & candidate.task.shape.request.keys():
                self._take(candidate)
        return True

    def _take(self, candidate: Candidate) -> None:
        """The rules are asked again, because earlier victims may have used up a budget or a surplus."""
        task = candidate.task
        if candidate.surplus and not self._placement.tiers.grouping.can_spare(task):
            return
        if self._may_take(task):
            self._victims.append(Victim.of(task))
            self._plan.move(task, Status.PENDING)

    def _may_take(self, task: Task) -> bool:
        if veto := self._rules.refusal(task):
            self.obstacles.add(veto, [task])
        else:
            self._allowed.add(task)
        return not veto

    def _fit(self, known: Spots) -> Spots | None:
        """Where the gang could go as things stand: the known spots, or any others."""
        # Most victims are needed, and a count proves that sooner than a search would.
        if self._no_choice and (
            self._over_quota() or any(self._placer.copies(s) < n for s, n in self._shapes.items())
        ):
            return None
        with self._plan.attempt():
            if known and not self._over_quota() and self._placement.occupy(known, Status.PIPELINED):
                return known
        with self._plan.attempt():
            placed = self._placement.pipeline(self._claim.gang, self._pending)
            return [(task, task.node) for task in placed] or None


def plan_in_a_domain(
    placement: Placement, claim: Claim, ranking: Ranking
) -> tuple[Planner, list[Victim] | None]:
    """A gang that must keep to one domain tries those that the cheapest victims would clear."""
    placer = placement.placer
    if not free_to_choose(placer, claim.batch):
        planner = Planner(placement, claim, ranking)
        return planner, planner.run()
    survey = Planner(placement, claim, ranking)
    homes = homes_to_clear(placer, claim.batch, survey.evictable())
    for home in islice(homes, placer.domains.settings.most_cleared):
        with home:
            planner = Planner(placement, claim, ranking)
            if (victims := planner.run()) is not None:
                return planner, victims
        survey.obstacles = planner.obstacles if planner.obstacles.protected else survey.obstacles
    return survey, None
