"""Pods that no node could hold even if it were empty. They keep no quota or fair share from others."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from pumice.scheduler.action import Cycle
from pumice.scheduler.reasons import Never, Reason, amount_of
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.tasks import Status, Task


def review_stranded(cycle: Cycle, gangs: Iterable[Gang]) -> bool:
    """Note what each gang cannot place anywhere. Tells whether that has changed for any."""
    placement, state = cycle.placement, cycle.placement.state
    grouping = placement.tiers.grouping
    hosted: dict[Hashable, bool] = {}

    def has_host(task: Task) -> bool:
        placer = placement.placer
        kind = task.shape, task.gang and task.gang.queue, placer.domains.kind(task), state.devices.kind(task)
        key = task if placer.access.confinement(task) else kind
        if key not in hosted:
            hosted[key] = bool(placer.could_host(task).any())
        return hosted[key]

    changed = False
    for gang in gangs:
        earlier, gang.last_pending = gang.last_pending, gang.count(Status.PENDING)
        # Each batch of a Job's pods would cost a look at all. The last one, or a retry, makes up for it.
        if 0 < earlier < gang.last_pending and not gang.stranded and grouping.too_few(gang):
            continue
        pending = gang.having(Status.PENDING)
        hopeless = bool(pending) and not gang.whole and state.fault(gang.queue) is not None
        lost = pending if hopeless else [task for task in pending if not has_host(task)]
        if lost and not hopeless and not grouping.ready(gang) and not grouping.too_few(gang):
            hopeless = not grouping.batch(gang, list(filter(has_host, pending)))
        stranded = total_request(pending if hopeless else lost) if lost else {}
        if (stranded, hopeless) != (gang.stranded, gang.hopeless):
            gang.stranded, gang.hopeless, changed = stranded, hopeless, True
            state.claims.stale[gang] = None
            state.shares_epoch += 1
        blocker = cycle.blockers.get(gang)
        if blocker and blocker.reason is Reason.UNSCHEDULABLE and (hopeless or 0 < len(lost) == len(pending)):
            # It has given up its share, so whatever the queue said of that is beside the point.
            message = _too_large(cycle, lost) if hopeless and gang.min_resources else ""
            cycle.blockers[gang] = replace(blocker, message=message, until=Never() if message else None)
    return changed


def _too_large(cycle: Cycle, tasks: list[Task]) -> str:
    nodes = cycle.placement.state.nodes
    for shape in dict.fromkeys(task.shape for task in tasks) if nodes.count else ():
        for name, amount in sorted(shape.request.items()):
            if amount > (most := int(nodes.allocatable[name].max())):
                return (
                    f"No node is large enough: a pod needs {amount_of(name, shape.request)}, and the largest "
                    f"has {amount_of(name, {name: most})}. Meanwhile the gang holds no quota."
                )
    return ""
