"""Where a waiting gang stands: what it needs, and who else is in line."""

from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object
from pumice.api.quantity import Resources, add
from pumice.diagnosis.subject import has_started
from pumice.diagnosis.whatif import Trial
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.tasks import Status, Task

_WAITING = (Status.PENDING, Status.PIPELINED, Status.BLOCKED)


def waiting_tasks(gang: Gang) -> list[Task]:
    return gang.having(*_WAITING)


def line(trial: Trial) -> list[Gang]:
    """The waiting gangs of all queues. Admitted ones come first: they already have their claim."""
    scheduler = trial.scheduler
    gangs = [g for g in scheduler.state.gangs.values() if g.group and (g.count(*_WAITING) or not g.admitted)]
    gangs = [gang for gang in gangs if not gang.reserves]
    return sorted(gangs, key=lambda gang: (not gang.admitted, scheduler.placement.tiers.gang_key(gang)))


def need(gang: Gang, subject: Object | None = None) -> Resources:
    """What the gang's minimum still lacks. Past that, what the subject's pod or all waiting pods ask for."""
    tasks = waiting_tasks(gang)
    if not has_started(gang):
        tasks = tasks[: max(gang.min_member - gang.counted.total(), 1)]
    elif isinstance(subject, Pod):
        tasks = [task for task in tasks if task.pod.key == subject.key]
    wanted, claimed = total_request(tasks), dict(gang.min_resources)
    add(claimed, gang.allocated, -1)
    amounts = {name: max(wanted.get(name, 0), claimed.get(name, 0)) for name in sorted({*wanted, *claimed})}
    return {name: amount for name, amount in amounts.items() if amount > 0 and name != "pods"}
