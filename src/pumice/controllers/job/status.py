"""Turns a draft into a Job's status, and into the events that tell of the change."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.effects import Lane, Patch, Record
from pumice.api.indexes import NONE, Indexes, encode_record
from pumice.api.patches import as_json, merge_patch, patch_status
from pumice.api.times import format_duration, timestamp
from pumice.api.volcano.batch import FINAL_PHASES, LIVE_PHASES, Job, JobCondition, JobStatus, TaskState
from pumice.controllers.job.census import Census
from pumice.controllers.job.draft import Draft
from pumice.controllers.job.ledger import Ledger, Timer


def status_of(job: Job, census: Census, draft: Draft, now: float) -> JobStatus:
    """The result still holds the old ledger: `write_status` encodes the new one."""
    old = job.status
    state = replace(old.state, phase=draft.phase, reason=draft.why.reason, message=draft.why.message)
    ledger = (
        {keys.LEDGER: old.controlled_resources[keys.LEDGER]}
        if keys.LEDGER in old.controlled_resources
        else {}
    )
    status = replace(
        _counted(job, census, draft),
        state=state,
        version=draft.version,
        retry_count=draft.retry_count,
        controlled_resources=draft.resources | ledger,
    )
    if draft.phase == old.state.phase:
        return status
    stamp = timestamp(now)
    earlier = (condition for condition in old.conditions if condition.status != draft.phase)
    status = replace(
        status,
        state=replace(state, last_transition_time=stamp),
        conditions=(*earlier, JobCondition(draft.phase, stamp)),
    )
    if draft.phase in ("Pending", "Running"):
        return status
    status = replace(status, running_duration=format_duration(max(0, int(now) - job.created)))
    return replace(status, version=status.version + (draft.phase in FINAL_PHASES))


def _counted(job: Job, census: Census, draft: Draft) -> JobStatus:
    """A pod counts as terminating from the write that condemns it."""
    tasks: dict[str, dict[str, int]] = {}
    terminating = 0
    for name, task in census.tasks.items():
        doomed = draft.tasks[name].doomed & task.roster.present if name in draft.tasks else NONE
        leaving = task.leaving | doomed | (NONE if draft.phase in LIVE_PHASES else task.active)
        terminating += len(leaving - task.succeeded) + len(doomed & task.succeeded)
        succeeded = draft.tasks[name].succeeded if name in draft.tasks else NONE
        live = {
            "Pending": task.pending,
            "Running": task.running,
            "Failed": task.failed,
            "Unknown": task.unknown,
        }
        tasks[name] = {phase: count for phase, indexes in live.items() if (count := len(indexes - leaving))}
        if succeeded:
            tasks[name]["Succeeded"] = len(succeeded)
    if job.finished:
        # The outcome stays on record when the pods are cleaned away.
        for name, stored in job.status.task_status_count.items():
            counts = tasks.setdefault(name, {})
            for phase in ("Succeeded", "Failed"):
                if stored.phase.get(phase, 0) > counts.get(phase, 0):
                    counts[phase] = stored.phase[phase]
    total = dict.fromkeys(("Pending", "Running", "Succeeded", "Failed", "Unknown"), 0)
    for counts in tasks.values():
        for phase, count in counts.items():
            total[phase] += count
    return replace(
        job.status,
        min_available=job.spec.min_available,
        pending=total["Pending"],
        running=total["Running"],
        succeeded=total["Succeeded"],
        failed=total["Failed"],
        unknown=total["Unknown"],
        terminating=terminating,
        task_status_count={name: TaskState(phases) for name, phases in tasks.items() if phases},
    )


def write_status(job: Job, status: JobStatus, ledger: Ledger | None, lane: Lane) -> Patch:
    if ledger:
        resources = status.controlled_resources | {keys.LEDGER: encode_record(ledger)}
        status = replace(status, controlled_resources=resources)
    changes = merge_patch(as_json(job.status), as_json(status))
    return patch_status(job, changes, lane=lane)


def news(job: Job, stored: Sequence[Timer], draft: Draft) -> Iterator[Record]:
    """The events that go with writing the draft."""
    for timer in _beyond(stored, [*draft.timers, *draft.fired]):
        message = f"Cancelled action {timer.action}, which was set because {timer.cause(job.name)}"
        yield Record(job, "ActionCancelled", message)
    yield from draft.events
    for timer in _beyond(draft.timers, stored):
        message = (
            f"Execute action {timer.action} after {format_duration(timer.timeout)}: {timer.cause(job.name)}"
        )
        yield Record(job, "ExecuteAction", message)
    why, old = draft.why, job.status.state
    if why.warning and (draft.phase, why.reason, why.message) != (old.phase, old.reason, old.message):
        yield Record(job, why.reason, why.message, warning=True)
    elif why.waiting and why.reason != old.reason:
        yield Record(job, "PodGroupPending", why.message, warning=True)


def _beyond(timers: Sequence[Timer], others: Sequence[Timer]) -> Iterator[Timer]:
    """The parts of `timers` that are not among `others`."""
    known: dict[Timer, Indexes] = {}
    for other in others:
        key = replace(other, pods=NONE)
        known[key] = known.get(key, NONE) | other.pods
    for timer in timers:
        if (same := known.get(replace(timer, pods=NONE))) is None:
            yield timer
        elif timer.event.startswith("Pod") and (pods := timer.pods - same):
            yield replace(timer, pods=pods)
