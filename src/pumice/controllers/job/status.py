"""A Job's status: its counts, its phase, and why it is in that phase."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from pumice.api.batch import FINAL_PHASES, Job, JobCondition, JobStatus, TaskState
from pumice.api.effects import Lane, Patch
from pumice.api.times import format_duration
from pumice.controllers.children import as_json, merge_patch
from pumice.controllers.job.roster import TERMINATING, Roster


@dataclass(frozen=True, slots=True)
class Why:
    reason: str = ""
    message: str = ""
    warning: bool = False
    """The user should hear of it through a Warning event too."""
    waiting: bool = False
    """The scheduler's words. Their figures change often, so only a new reason is worth an event."""


def counted(job: Job, roster: Roster) -> JobStatus:
    """The stored status with today's counts."""
    tasks = {name: +task.phases for name, task in roster.tasks.items()}
    if job.finished:
        # The outcome stays on record when the pods are cleaned away.
        for name, stored in job.status.task_status_count.items():
            outcome = Counter({phase: stored.phase.get(phase, 0) for phase in ("Succeeded", "Failed")})
            tasks[name] = tasks.get(name, Counter()) | outcome
    total = sum(tasks.values(), Counter[str]())
    for phases in tasks.values():
        del phases[TERMINATING]
    return replace(
        job.status,
        min_available=job.spec.min_available,
        pending=total["Pending"],
        running=total["Running"],
        succeeded=total["Succeeded"],
        failed=total["Failed"],
        unknown=total["Unknown"],
        terminating=total[TERMINATING],
        task_status_count={name: TaskState(dict(phases)) for name, phases in tasks.items() if phases},
    )


def in_phase(job: Job, status: JobStatus, phase: str, why: Why, now: float) -> JobStatus:
    state = replace(status.state, phase=phase, reason=why.reason, message=why.message)
    if phase == status.state.phase:
        return replace(status, state=state)
    stamp = datetime.fromtimestamp(int(now), UTC)
    earlier = (condition for condition in status.conditions if condition.status != phase)
    status = replace(
        status,
        state=replace(state, last_transition_time=stamp),
        conditions=(*earlier, JobCondition(phase, stamp)),
    )
    if phase in FINAL_PHASES:
        duration = format_duration(max(0, int(now) - job.created))
        return replace(status, version=status.version + 1, running_duration=duration)
    return status


def write_status(job: Job, status: JobStatus, lane: Lane) -> Patch:
    changes = merge_patch(as_json(job.status), as_json(status))
    return Patch(job, {"status": changes}, "status", guarded=True, lane=lane)
