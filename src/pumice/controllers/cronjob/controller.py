"""Starts each run of a CronJob once.

A run takes three writes: its Job is created with a finalizer, the CronJob's status records it, and the
finalizer is lifted. So whoever deletes the Job, and whenever, one of the two still shows that it ran.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Create, Delete, Effect, Failure, Patch, Record, Together, WakeAt
from pumice.api.meta import Key, OwnerReference, key_of
from pumice.api.mistakes import Mistakes
from pumice.api.patches import as_json, patch_status
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job
from pumice.api.volcano.cronjob import CronJob, CronJobStatus
from pumice.controllers.children import refused_create
from pumice.controllers.cronjob import runs
from pumice.controllers.cronjob.schedule import Schedule, schedule_of, zone_named
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

_MANY_MISSED = 100


class CronJobController:
    name = "cronjob-controller"
    kinds = (CronJob, Job)

    def __init__(self, store: Store, zone: tzinfo) -> None:
        """`zone` is for CronJobs that name none."""
        self._store = store
        self._zone = zone
        self._jobs = store.index(Job, _cronjob_key)
        self._warned: dict[Key, dict[str, float]] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        old, new = change.old, change.new
        if change.kind is CronJob:
            if not new:
                self._warned.pop(change.latest.key, None)
            yield change.latest.key
        else:
            yield from (key for job in (old, new) if job and (key := _cronjob_key(job)))

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        cron = self._store[CronJob].get(key)
        jobs = sorted(self._jobs[key].values(), key=lambda job: (job.created, job.name))
        if not cron or cron.terminating:
            return _let_go(jobs, cron)
        own = [job for job in jobs if job.controlled_by(cron.uid)]
        if (status := runs.status_of(cron, own)) != cron.status:
            return self._record(cron, status, own)
        strays = _let_go([job for job in jobs if not job.controlled_by(cron.uid)], cron)
        chores: list[Create | Patch | Delete] = [*map(runs.release, filter(runs.is_held, own))]
        chores += runs.surplus(cron, own)
        return [*self._schedule(cron, own, chores, now, failure), *strays]

    def _schedule(
        self,
        cron: CronJob,
        jobs: Sequence[Job],
        chores: list[Create | Patch | Delete],
        now: float,
        failure: Failure | None,
    ) -> list[Effect]:
        idle: list[Effect] = [Together(chores)] if chores else []
        schedule = schedule_of(cron, self._zone)
        if isinstance(schedule, Mistakes):
            return [*report_problem(cron, "; ".join(mistake.message for mistake in schedule)), *idle]
        if cron.spec.suspend:
            return [*report_problem(cron, None), *idle]
        last = cron.status.last_schedule_time
        since = last.timestamp() if last else cron.created
        run = schedule.latest(since, now)
        wake = WakeAt(schedule.after(run))
        if run <= since:
            return [*report_problem(cron, None), *idle, wake]
        name = runs.job_name(cron, run)
        if any(job.name == name for job in jobs):
            # Its annotation is missing, as Volcano can leave it.
            status = replace(cron.status, last_schedule_time=datetime.fromtimestamp(run, UTC))
            return self._record(cron, status, jobs)

        # A refusal stands until a Job is created, even if its run has passed the deadline.
        problem = cron.annotations.get(keys.PROBLEM, "")
        if not problem.startswith(f"Cannot create Job {name}:"):
            standing = problem if problem.startswith("Cannot create Job ") else None
            if report := report_problem(cron, refused_create(failure) or standing):
                return report
        if obstacle := _obstacle(cron, run, now):
            return [*self._warn_once(cron, run, *obstacle), *idle, wake]

        # A patch that changes nothing fails if the cache is behind, and so may lack this very run.
        effects: list[Effect] = [Patch(cron, {}, "status", guarded=True)]
        if cron.spec.concurrency_policy == "Replace":
            for job in jobs:
                if not (job.finished or job.terminating):
                    effects += [
                        Delete(job),
                        Record(cron, "ReplaceConcurrent", f"Deleted active Job {job.name}"),
                    ]
        if _missed_many(schedule, since, run):
            message = f"More than {_MANY_MISSED} runs were missed. Only that of {format_time(run)} starts"
            effects[:0] = self._warn_once(cron, run, "TooManyMissedTimes", message)
        zone = zone_named(cron.spec.time_zone) if cron.spec.time_zone else UTC
        return [*effects, Together([Create(Job, runs.job_for(cron, run, zone)), *chores]), wake]

    def _record(self, cron: CronJob, status: CronJobStatus, jobs: Sequence[Job]) -> list[Effect]:
        """A Job that the cache lacks may only be late, and Forbid must go on waiting for it."""
        was_active = {each.uid for each in cron.status.active}
        effects: list[Effect] = [
            ConfirmGone(Job.named(cron.namespace, each.name, each.uid))
            for each in cron.status.active
            if not (
                (seen := self._store[Job].get(key_of(cron.namespace, each.name))) and seen.uid == each.uid
            )
        ]
        effects.append(patch_status(cron, {"active": None, **as_json(status)}))
        for job in jobs:
            if job.finished and job.uid in was_active:
                effects.append(Record(cron, "SawCompletedJob", f"Job {job.name} is {job.phase}"))
        if (last := status.last_schedule_time) and last != cron.status.last_schedule_time:
            effects.append(
                Record(cron, "SuccessfulCreate", f"Created Job {runs.job_name(cron, last.timestamp())}")
            )
        return effects

    def _warn_once(self, cron: CronJob, run: float, reason: str, message: str) -> list[Effect]:
        warned = self._warned.setdefault(cron.key, {})
        if warned.get(reason) == run:
            return []
        warned[reason] = run
        return [Record(cron, reason, message, warning=True)]


def _obstacle(cron: CronJob, run: float, now: float) -> tuple[str, str] | None:
    deadline, what = cron.spec.starting_deadline_seconds, f"The run of {format_time(run)}"
    # In whole seconds, or a deadline of 0 could never be met.
    if deadline is not None and int(now) - run > deadline:
        return "MissSchedule", f"{what} is skipped: it did not start within {deadline} s"
    if cron.spec.concurrency_policy == "Forbid" and cron.status.active:
        return "ForbidConcurrent", f"{what} waits for Job {cron.status.active[0].name} to finish"
    return None


def _missed_many(schedule: Schedule, since: float, run: float) -> bool:
    return all((since := schedule.after(since)) < run for _ in range(_MANY_MISSED + 1))


def _let_go(jobs: Sequence[Job], cron: CronJob | None) -> list[Effect]:
    """Lift the finalizers that no CronJob is left to need."""
    effects: list[Effect] = []
    for job in filter(runs.is_held, jobs):
        if (owner := _owner(job)) and not (cron and cron.uid == owner.uid):
            effects.append(ConfirmGone(CronJob.named(job.namespace, owner.name, owner.uid)))
        effects.append(runs.release(job))
    return effects


def _owner(job: Job) -> OwnerReference | None:
    owner, api = job.controller, CronJob.api
    return owner if owner and (owner.api_version, owner.kind) == (api.api_version, api.kind) else None


def _cronjob_key(job: Job) -> Key | None:
    """An orphan that is still held goes under the name that it came from."""
    if owner := _owner(job):
        return key_of(job.namespace, owner.name)
    return key_of(job.namespace, job.name.rpartition("-")[0]) if runs.is_held(job) else None
