"""The Jobs of a CronJob: what they are made from, and what they say about its status."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from pumice.api import keys
from pumice.api.effects import Delete, Patch
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.cronjob import CronJob, CronJobStatus


def job_name(cron: CronJob, run: float) -> str:
    return f"{cron.name}-{int(run // 60)}"


def job_for(cron: CronJob, run: float, zone: tzinfo) -> Json:
    template = cron.spec.job_template
    stamp = datetime.fromtimestamp(run, zone).isoformat().replace("+00:00", "Z")
    metadata = {
        "name": job_name(cron, run),
        "namespace": cron.namespace,
        "labels": template.metadata.labels,
        "annotations": template.metadata.annotations | {keys.SCHEDULED_TIMESTAMP: stamp},
        "ownerReferences": [cron.as_owner()],
        "finalizers": [keys.UNRECORDED_RUN],
    }
    return {"metadata": metadata, "spec": template.spec}


def is_held(job: Job) -> bool:
    return keys.UNRECORDED_RUN in job.metadata.finalizers


def release(job: Job) -> Patch:
    others = [name for name in job.metadata.finalizers if name != keys.UNRECORDED_RUN]
    return Patch(job, {"metadata": {"finalizers": others or None}}, guarded=True)


def status_of(cron: CronJob, jobs: Sequence[Job]) -> CronJobStatus:
    """Its times never go back, so they outlast the Jobs."""
    old = cron.status
    active = (job.as_reference() for job in jobs if not job.finished)
    started = [old.last_schedule_time, *(_scheduled(cron, job) for job in jobs)]
    completed = [job.status.state.last_transition_time for job in jobs if job.phase == "Completed"]
    return CronJobStatus(
        tuple(active),
        max(filter(None, started), default=None),
        max(filter(None, [old.last_successful_time, *completed]), default=None),
    )


def surplus(cron: CronJob, jobs: Sequence[Job]) -> Iterator[Delete]:
    """`jobs` are oldest first."""
    spec = cron.spec
    limits = {"Completed": spec.successful_jobs_history_limit, "Failed": spec.failed_jobs_history_limit}
    for phase, limit in limits.items():
        history = [job for job in jobs if job.phase == phase and not job.terminating]
        yield from map(Delete, history[: max(len(history) - limit, 0)])


def _scheduled(cron: CronJob, job: Job) -> datetime | None:
    """The name gives the minute, and the annotation the second. A Job made by hand is no run."""
    with suppress(ValueError, OverflowError):
        stamp = datetime.fromisoformat(job.annotations.get(keys.SCHEDULED_TIMESTAMP, ""))
        if stamp.tzinfo and job.name == job_name(cron, stamp.timestamp()):
            return stamp.astimezone(UTC).replace(microsecond=0)
    return None
