"""Victims on the books: sparing those that are not needed, and whether the claimant still fits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pumice.scheduler.placing.placement import Placement, Spots
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.plan import Plan
from pumice.scheduler.state.tasks import Status, Task


@dataclass(frozen=True, slots=True)
class Victim:
    """With where it was, so that it can be put back."""

    task: Task
    status: Status
    node: int

    @classmethod
    def of(cls, task: Task) -> "Victim":
        return cls(task, task.status, task.node)


def spare_and_nominate(
    plan: Plan, victims: Iterable[Victim], spots: Spots, fit: Callable[[Spots], Spots | None]
) -> list[Victim]:
    """Put each victim back in turn if the claimant still fits. The rest leave, and it gets their room."""
    needed = []
    for victim in victims:
        with plan.attempt() as sparing:
            plan.move(victim.task, victim.status, victim.node)
            if (without := fit(spots)) is None:
                needed.append(victim)
            else:
                sparing.keep()
                spots = without
    for victim in needed:
        plan.move(victim.task, Status.RELEASING, victim.node)
    for task, node in spots:
        plan.move(task, Status.PIPELINED, node)
    return needed


def fits_once_terminated(placement: Placement, gang: Gang) -> bool:
    """Whether the nodes that are held for the gang will take it, wherever the terminating pods are."""
    rows = {task: task.node for task in gang.having(Status.PIPELINED)}
    with placement.state.neighbours.once_terminated(), placement.plan.attempt():
        placement.release(gang)
        limit = placement.tiers.limit(gang.queue, placement.charge(list(rows)))
        if not rows or (limit and limit.reason is Reason.QUOTA):
            return False
        return placement.occupy([(t, rows[t]) for t in placement.in_order(list(rows))], Status.PIPELINED)


def spare_across_batches(placement: Placement, gang: Gang, victims: list[Victim]) -> list[Victim]:
    """A later batch's victim may leave room for an earlier batch too."""
    tasks, needed = gang.having(Status.PIPELINED), []
    for victim in victims:
        with placement.plan.attempt() as attempt:
            placement.release(gang)
            placement.plan.move(victim.task, victim.status, victim.node)
            left = tasks
            while left and placement.pipeline(gang, left):
                left = [task for task in left if task.status is Status.PENDING]
            if left:
                needed.append(victim)
            else:
                attempt.keep()
    return needed
