"""The pods that a claim could evict, cheapest first. They are found only as far as the planner reads."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pumice.scheduler.eviction.obstacles import Obstacles
from pumice.scheduler.eviction.rules import Rules
from pumice.scheduler.eviction.terms import EVICTABLE, Claim, Rule, Veto
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.nodes import Mask
from pumice.scheduler.state.tasks import Status, Task

_STARTING = (Status.PLACED, Status.BINDING)


class Candidate(NamedTuple):
    task: Task
    surplus: bool
    """It may go only while its gang can spare it."""


class Ranking:
    """Each queue's gangs in reverse order, sorted once for all the claims of an action."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._gangs: dict[QueueState, list[Gang]] = {}
        self._task_key = cache(placement.tiers.task_key)

    def candidates(
        self, claim: Claim, rules: Rules, useful: Mask, obstacles: Obstacles
    ) -> Iterator[Candidate]:
        """Every gang's surplus comes before any gang is broken. `useful` are the nodes worth looking at."""
        tiers, queues = self._placement.tiers, self._queues(claim, obstacles)
        names = self._placement.state.scheduler_names
        best_effort = all(task.shape.best_effort for task in claim.batch)
        for surplus in (True, False):
            for gang in (gang for queue in queues for gang in self._of(queue)):
                if surplus and gang.counted.total() <= gang.min_member:
                    continue
                if not surplus and gang is claim.gang:
                    continue
                tasks = [
                    task
                    for task in gang.having(*EVICTABLE, *_STARTING)
                    if useful[task.node] and task.pod.spec.scheduler_name in names
                    if task.shape.best_effort or not best_effort
                    if not surplus or tiers.grouping.can_spare(task)
                ]
                if len(tasks) > 1:
                    tasks.sort(key=self._task_key, reverse=True)
                # Most pods never come into question, so only a refusal of the whole gang is looked for here.
                if tasks and (veto := rules.refusal(tasks[0])) and veto.whole_gang:
                    if gang is not claim.gang:
                        obstacles.add(veto, tasks)
                    continue
                if tasks and gang.count(*_STARTING):
                    obstacles.retry_at(claim.now + 1)  # An eviction now could leave it half bound.
                    continue
                yield from (Candidate(task, surplus) for task in tasks if task.status in EVICTABLE)

    def _queues(self, claim: Claim, obstacles: Obstacles) -> list[QueueState]:
        if claim.rule is Rule.PREEMPT:
            return [claim.gang.queue]
        tiers = self._placement.tiers
        others = [
            queue
            for queue in self._placement.state.queues.values()
            if queue is not claim.gang.queue and queue.allocated and queue.object
        ]
        borrowers = []
        for queue in tiers.borrowers(sorted(others, key=tiers.queue_key, reverse=True), claim):
            if queue.object and queue.object.spec.reclaimable:
                borrowers.append(queue)
            else:
                tasks = (task for gang in queue.gangs.values() for task in gang.having(*EVICTABLE))
                obstacles.add(Veto(f'reclaimable: false on queue "{queue.name}"'), tasks)
        return borrowers

    def _of(self, queue: QueueState) -> list[Gang]:
        if queue not in self._gangs:
            running = (
                gang for gang in queue.gangs.values() if gang.allocated and gang.group and not gang.reserves
            )
            self._gangs[queue] = sorted(running, key=self._placement.tiers.gang_key, reverse=True)
        return self._gangs[queue]
