"""A PodGroup's own disruption budget: `jdb-max-unavailable`, or else `jdb-min-available`."""

import re

from pumice.api import keys
from pumice.api.volcano.batch import Job, job_of
from pumice.scheduler.eviction.terms import Veto
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_AMOUNT = re.compile(r"\+?([0-9]{1,18})(%?)")
_NO_PODS = (Status.VACANT, Status.RESERVED)


def budget_key(gang: Gang) -> str | None:
    notes = gang.group.annotations if gang.group else {}
    return next((key for key in (keys.JDB_MAX_UNAVAILABLE, keys.JDB_MIN_AVAILABLE) if notes.get(key)), None)


def over_budget(victim: Task, state: State) -> Veto | None:
    """Earlier victims run no more on the books, so they count."""
    gang = victim.gang
    if not (gang and gang.group and (key := budget_key(gang))):
        return None
    if not (found := _AMOUNT.fullmatch(gang.group.annotations[key].strip())):
        return Veto(f"{key}, which cannot be read")
    if victim.status is not Status.RUNNING:
        return None
    pods, running = gang.count(*gang.tasks) - gang.count(*_NO_PODS), gang.count(Status.RUNNING)
    if job := job_of(victim.pod, state.store[Job]):
        # Between a pod's end and its replacement, the gang would seem to lack nothing.
        pods = max(pods, sum(task.get("replicas") or 0 for task in job.spec.raw_tasks))
    amount = -(-int(found[1]) * pods // 100) if found[2] else int(found[1])
    if key == keys.JDB_MIN_AVAILABLE:
        return None if running > amount else Veto(key)
    return None if pods - gang.count(Status.SUCCEEDED, Status.FAILED) - running < amount else Veto(key)
