"""Chooses one pod's node with `predicate` and `prioritize`, while its gang keeps the room that it has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pumice.api.kubernetes.node import Node
from pumice.api.meta import Json
from pumice.runtime.errands import Errand
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.plugins.extender.arguments import Verb
from pumice.scheduler.plugins.extender.caller import AT_ONCE, Caller, Failed, quoted
from pumice.scheduler.plugins.extender.payloads import Payloads
from pumice.scheduler.plugins.extender.replies import PredicateReply, PrioritizeReply
from pumice.scheduler.state.tasks import Status, Task

_MOST_PRIORITIZED = 100
_MOST_REASONS = 5
_FIRST_LOOK = 32
"""How many later members' nodes are offered from the start. To offer all is quadratic in a gang's size."""


def entangled(task: Task) -> bool:
    """Whether its node may stop being right when another pod leaves its own."""
    spec = task.pod.spec
    spread = any(c.when_unsatisfiable == "DoNotSchedule" for c in spec.topology_spread_constraints)
    return spread or bool(spec.affinity.pod_affinity.required)


class Choice:
    """`later` are the gang's members that come after this one. They make way for it if they can."""

    def __init__(
        self,
        task: Task,
        later: Sequence[Task],
        placement: Placement,
        caller: Caller,
        payloads: Payloads,
        since: float,
    ) -> None:
        self._task = task
        self._later = later
        self._placement = placement
        self._nodes = placement.state.nodes
        self._caller = caller
        self._payloads = payloads
        self._since = since
        self._seen: dict[int, Node] = {}
        self._refusals = Counter[str]()
        self._failed: Failed | None = None

    def make(self) -> Errand[str | None]:
        """Leave the task on a node that the extender accepts, or say why there is none."""
        task, caller = self._task, self._caller
        wanted = _MOST_PRIORITIZED if caller.has(Verb.PRIORITIZE) else 1
        for scores in self._offers(own_first=wanted == 1):
            rows = list(scores)
            while rows and task.status is Status.PLACED:
                passed: list[int] = []
                while rows and len(passed) < wanted:
                    wave, rows = rows[:AT_ONCE], rows[AT_ONCE:]
                    accepted, answered = yield from self._filter(wave)
                    passed += accepted
                    if self._failed and not answered and len(wave) > 1:
                        if not passed:
                            return self._failed.message
                        rows = []
                passed = passed[:_MOST_PRIORITIZED]
                if wanted > 1 and len(passed) > 1 and (why := (yield from self._prioritize(passed, scores))):
                    return why
                if task.status is not Status.PLACED or any(map(self._move, passed)):
                    return None
                self._refusals["node(s) left no room for the rest of the gang"] += len(passed)
        if task.status is not Status.PLACED:
            return None
        if self._failed:
            return self._failed.message
        causes = [f"{count} {reason}" for reason, count in sorted((+self._refusals).items())]
        listed = ", ".join(causes[:_MOST_REASONS] + ["…"] * (len(causes) > _MOST_REASONS))
        return (
            f'{caller.name} refused every node that fits pod "{task.pod.name}": {listed or "none is left"}.'
        )

    def _offers(self, own_first: bool) -> Iterator[dict[int, float]]:
        """Pumice's scores for ever more nodes, best first. No node is offered twice."""
        task, plan = self._task, self._placement.plan
        if own_first and (node := self._nodes.objects[task.node]):
            self._seen[task.node] = node
            yield {task.node: 0.0}
        for reach in sorted({min(_FIRST_LOOK, len(self._later)), len(self._later)}):
            if task.status is not Status.PLACED:
                return
            own = task.node
            with plan.attempt():
                for member in (task, *self._later[:reach]):
                    if member.status is Status.PLACED:
                        plan.move(member, Status.PENDING)
                # A hold waits for room that is taken already, or has lent it.
                for stand_in in [t for t in self._nodes.tasks[own] if t.status is Status.PIPELINED]:
                    if not stand_in.gang:
                        plan.move(stand_in, Status.ABSENT)
                scores = self._placement.placer.scores(task)
            order = np.lexsort((np.arange(len(scores)) != own, -scores))
            offer = {}
            for row in order[scores[order] > -np.inf].tolist():
                if row not in self._seen and (node := self._nodes.objects[row]):
                    self._seen[row], offer[row] = node, float(scores[row])
            yield offer

    def _filter(self, rows: list[int]) -> Errand[tuple[list[int], bool]]:
        """The rows that pass, and whether any call succeeded."""
        if not self._caller.has(Verb.PREDICATE):
            return rows, True
        bodies = partial(self._predicates, rows)
        replies = yield from self._caller.ask_each(
            Verb.PREDICATE, bodies, len(rows), PredicateReply, self._since
        )
        passed = []
        for row, reply in zip(rows, replies, strict=True):
            if not isinstance(reply, Failed) and reply.status:
                self._refusals[quoted(reply.status)] += 1
            elif isinstance(reply, Failed) and not self._caller.ignorable:
                self._failed = reply
            else:
                passed.append(row)
        return passed, not all(isinstance(reply, Failed) for reply in replies)

    def _prioritize(self, rows: list[int], scores: dict[int, float]) -> Errand[str | None]:
        """Sorts the rows, or says why the pod stays unplaced."""
        caller = self._caller

        def body() -> Json:
            return {"task": self._payloads.task(self._task), "nodes": [self._node(row) for row in rows]}

        reply = yield from caller.ask(Verb.PRIORITIZE, body, PrioritizeReply, self._since)
        if isinstance(reply, Failed):
            return None if caller.ignorable else reply.message
        if reply.error_message or (extra := reply.node_score) is None:
            why = quoted(reply.error_message) or "its reply has no nodeScore"
            return f'{caller.name} gave no scores for pod "{self._task.pod.name}": {why}.'
        rows.sort(key=lambda row: -(scores[row] + (extra.get(self._seen[row].name) or 0)))
        return None

    def _predicates(self, rows: list[int]) -> list[Json]:
        task = self._payloads.task(self._task)
        return [{"task": task, "node": self._node(row)} for row in rows]

    def _node(self, row: int) -> Json:
        now, seen = self._nodes.objects[row], self._seen[row]
        return self._payloads.node(row, now if now and now.name == seen.name else seen)

    def _move(self, row: int) -> bool:
        """The cluster has moved on during the calls, so the node must still fit."""
        task, plan, placer = self._task, self._placement.plan, self._placement.placer
        if self._nodes.names[row] != self._seen[row].name:
            return False
        if row == task.node:
            return True
        later = [member for member in self._later if member.status is Status.PLACED]
        neighbours = [member for member in later if member.node == row]
        for displaced in [later] if any(map(entangled, (task, *later))) else [neighbours, later]:
            with plan.attempt() as attempt:
                homes = {member: member.node for member in displaced}
                for member in (task, *displaced):
                    plan.move(member, Status.PENDING)
                if placer.feasible(task)[row]:
                    plan.move(task, Status.PLACED, row)
                    if all(self._rehouse(member, home) for member, home in homes.items()):
                        attempt.keep()
                        return True
        return False

    def _rehouse(self, member: Task, home: int) -> bool:
        placer = self._placement.placer
        if (row := home if placer.feasible(member)[home] else placer.best_node(member)) is not None:
            self._placement.plan.move(member, Status.PLACED, row)
        return row is not None
