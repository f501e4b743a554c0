"""Room that evictions make stays their nominee's, across cycles and restarts, until it starts or leaves."""

from pumice.scheduler.action import Cycle
from pumice.scheduler.eviction.victims import fits_once_terminated
from pumice.scheduler.placing.placement import Miss
from pumice.scheduler.reasons import AWAITING_VICTIMS, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task


def restore_nominations(state: State) -> None:
    """From the `nominatedNodeName` that an earlier scheduler left on the pods."""
    nodes = state.nodes
    for gang in state.gangs.values():
        for task in gang.having(Status.PENDING):
            row = nodes.row_of.get(task.pod.status.nominated_node_name)
            if row is not None and nodes.present[row]:
                state.move(task, Status.PIPELINED, row)
                state.nominees[gang] = None


def review_nominations(cycle: Cycle) -> bool:
    """Start the nominees whose room is free, before any other's turn. Tells whether a nomination ended."""
    placement, nominees = cycle.placement, cycle.placement.state.nominees
    before = len(nominees)
    for gang in [gang for gang in (*cycle.gangs, *cycle.blockers) if gang in nominees]:
        if gang not in cycle.blockers and gang.admitted and placement.tiers.grouping.ready(gang):
            if placed := _redeem(cycle, gang):
                cycle.placed += placed
            elif _room_is_coming(cycle, gang):
                cycle.blockers[gang] = AWAITING_VICTIMS
                continue
        placement.release(gang)
        del nominees[gang]
    return len(nominees) < before


def _redeem(cycle: Cycle, gang: Gang) -> list[Task]:
    placement = cycle.placement
    spots = [(task, task.node) for task in placement.in_order(gang.having(Status.PIPELINED))]
    tasks = [task for task, _ in spots]
    with placement.plan.attempt() as attempt:
        placement.release(gang)
        # A fair share that has shrunk since the evictions must not make them vain.
        limit = placement.tiers.limit(gang.queue, placement.charge(tasks))
        if not (limit and limit.reason is Reason.QUOTA) and placement.occupy(spots, Status.PLACED):
            attempt.keep()
            return tasks
    with placement.plan.attempt() as attempt:
        placement.release(gang)
        if tasks and not isinstance(placed := placement.place(gang, placement.pending(gang)), Miss):
            attempt.keep()
            return placed
    return []


def _room_is_coming(cycle: Cycle, gang: Gang) -> bool:
    return bool(cycle.placement.state.releasing) and fits_once_terminated(cycle.placement, gang)
