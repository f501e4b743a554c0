"""What Volcano had already dealt with in a Job that it leaves, so that no policy acts on it a second time."""

from collections.abc import Iterable

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.indexes import NONE, Indexes
from pumice.api.volcano.batch import LIVE_PHASES, Event, Job, Policy, Task
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.ledger import Ledger, TaskLedger
from pumice.controllers.job.roster import TERMINATING, Roster, TaskRoster


def adopted(job: Job, blueprint: Blueprint, roster: Roster, ledger: Ledger) -> Ledger:
    """Fills in the tasks that have pods, of which the ledger knows none."""
    found = {}
    for task in blueprint.tasks if job.phase in LIVE_PHASES else ():
        stored, pods = ledger.tasks.get(task.name, TaskLedger()), roster.tasks[task.name]
        if pods.present and not (stored.created or stored.doomed):
            found[task.name] = _adopt(job, task, (*task.policies, *blueprint.spec.policies), pods, stored)
    return replace(ledger, tasks=ledger.tasks | found) if found else ledger


def _adopt(
    job: Job, task: Task, policies: Iterable[Policy], pods: TaskRoster, stored: TaskLedger
) -> TaskLedger:
    """Volcano has had its say on all that the status counts, unless a timer was running in its memory."""
    state = job.status.task_status_count.get(task.name)
    counted = state.phase if state else {}
    delayed = {
        event for policy in policies if policy.delay for event in policy.all_events or [Event.POD_FAILED]
    }
    failed = pods.phase("Failed")
    all_counted = counted.get("Failed", 0) >= len(failed) and not delayed & {Event.POD_FAILED, "*"}
    completed = counted.get("Succeeded", 0) >= task.replicas and not delayed & {Event.TASK_COMPLETED, "*"}
    return replace(
        stored,
        doomed=_of_earlier_attempts(job, pods, pods.phase(TERMINATING)),
        excused=failed if all_counted else _of_earlier_attempts(job, pods, failed),
        completed=completed,
    )


def _of_earlier_attempts(job: Job, pods: TaskRoster, indexes: Indexes) -> Indexes:
    found = NONE
    for index in indexes:
        if pods.pods[index].annotations.get(keys.JOB_VERSION) not in (None, str(job.status.version)):
            found |= Indexes.of(index)
    return found
