"""A JobFlow's status, from the one before and the Jobs as they are now."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from pumice.api.times import timestamp
from pumice.api.volcano.batch import Job
from pumice.api.volcano.flow import FlowState, JobFlow, JobFlowStatus, JobRecord, JobSummary, Period

MOST_PERIODS = 20
"""For each Job, so that one which keeps restarting cannot make its flow too large to store."""

_KNOWN = ("Pending", "Running", "Completing", "Completed", "Terminating", "Terminated", "Failed")


def status_of(flow: JobFlow, jobs: Iterable[Job], now: float) -> JobFlowStatus:
    """An outcome stays on record for good. An unfinished Job that is gone leaves no trace."""
    before = {record.name: record for record in flow.status.job_status_list}
    records = {name: record for name, record in before.items() if record.finished}
    summaries = {name: summary for name, summary in flow.status.conditions.items() if name in records}
    for job in jobs:
        if job.name not in records:
            records[job.name] = _record(job, before.get(job.name), timestamp(now))
            summaries[job.name] = _summary(job)
    states = {name: records[name].state for name in sorted(records)}

    def having(*wanted: str) -> tuple[str, ...]:
        return tuple(name for name, state in states.items() if state in wanted)

    return JobFlowStatus(
        flow.status.state if flow.status.finished else FlowState(_phase(flow, states)),
        pending_jobs=having("Pending"),
        running_jobs=having("Running"),
        failed_jobs=having("Failed"),
        completed_jobs=having("Completed"),
        terminated_jobs=having("Terminated"),
        un_know_jobs=tuple(name for name, state in states.items() if state not in _KNOWN),
        job_status_list=tuple(records[name] for name in before | states if name in records),
        conditions=summaries,
    )


def _phase(flow: JobFlow, states: Mapping[str, str]) -> str:
    steps = {states.get(flow.job_name(step.name)) for step in flow.spec.flows}
    if "Failed" in steps or "Terminated" in steps:
        return "Failed"
    if steps == {"Completed"}:
        return "Succeed"
    begun = "Running" in steps or "Completed" in steps or flow.status.state.phase == "Running"
    return "Running" if begun else "Pending"


def _record(job: Job, before: JobRecord | None, now: datetime) -> JobRecord:
    state = job.status.state
    since = state.last_transition_time or now
    periods = before.running_histories if before else ()
    if state.phase and not (periods and periods[-1].state == state.phase):
        closed = [replace(last, end_timestamp=since) for last in periods[-1:]]
        periods = (*periods[:-1], *closed, Period(state.phase, since))[-MOST_PERIODS:]
    created, ended = job.metadata.creation_timestamp, since if job.finished else None
    return JobRecord(job.name, state.phase, created, ended, job.status.retry_count, periods)


def _summary(job: Job) -> JobSummary:
    status = job.status
    return JobSummary(
        status.state.phase, job.metadata.creation_timestamp, status.running_duration, status.task_status_count
    )
