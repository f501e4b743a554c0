"""Draws the outcome from the lifetimes that a replay has recorded."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from pumice.api.indexes import MOST_PODS
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job, pod_name
from pumice.diagnosis.subject import recorded_reason
from pumice.replay.figures import amounts
from pumice.replay.lifetimes import JobEntry, Lifetimes, PodEntry, requests_of
from pumice.replay.outcome import JobOutcome, PodOutcome
from pumice.scheduler.reports.explain import Explanation
from pumice.scheduler.scheduler import Scheduler
from pumice.scheduler.state.gangs import Gang

OTHER_SCHEDULER = "OtherScheduler"
_Why = tuple[str, str]


class Accounts:
    def __init__(
        self, lifetimes: Lifetimes, scheduler: Scheduler, names: tuple[str, ...], start: float, end: float
    ) -> None:
        self._lifetimes, self._scheduler, self._names = lifetimes, scheduler, names
        self._start, self._end = start, end
        self._explanations: dict[Gang, Explanation] = {}

    def jobs(self) -> tuple[JobOutcome, ...]:
        # An entry with no pods and no Job is a PodGroup whose pods had all finished, or that has none.
        return tuple(self._job(entry) for entry in self._lifetimes.jobs.values() if entry.pods or entry.job)

    def pods(self) -> tuple[PodOutcome, ...]:
        created = map(self._pod, self._lifetimes.pods.values())
        return (*created, *(pod for entry in self._lifetimes.jobs.values() for pod in self._uncreated(entry)))

    def _since(self, instant: float) -> float:
        return round(instant - self._start, 3)

    def _job(self, entry: JobEntry) -> JobOutcome:
        placed = sorted(((p.placed, p) for p in entry.pods if p.placed is not None), key=lambda pair: pair[0])
        runs: list[tuple[float, float]] = []
        for time, pod in placed:
            since, until = self._since(time), self._since(self._end if pod.ended is None else pod.ended)
            if runs and since <= runs[-1][1]:
                since, until = runs[-1][0], max(runs.pop()[1], until)
            runs.append((since, until))
        arrived, started = self._since(entry.arrived), runs[0][0] if runs else None
        over = all(pod.ended is not None for pod in entry.pods) and (
            not entry.job or entry.job.phase != "Pending"
        )
        return JobOutcome(
            entry.kind,
            entry.namespace,
            entry.name,
            entry.queue,
            len({pod.pod.name for pod in entry.pods}) or sum(1 for _ in _planned(entry.job)),
            arrived,
            started,
            runs[-1][1] if runs and over else None,
            None if started is None or placed[0][1].came_bound else round(started - arrived, 3),
            sum(pod.eviction is not None for pod in entry.pods),
            tuple(runs),
            *(() if runs else self._why_job(entry)),
        )

    def _pod(self, entry: PodEntry) -> PodOutcome:
        pod, job = entry.pod, entry.job
        why = self._why_pod(entry) if entry.placed is None else ("", "")
        if entry.eviction:
            phase, why = "Evicted", (entry.eviction.rule.value, entry.eviction.detail)
        else:
            phase = pod.status.phase if entry.ended is None or pod.finished else "Deleted"
        return PodOutcome(
            pod.namespace,
            pod.name,
            pod.spec.node_name or None,
            job.name if job else None,
            job.queue if job else None,
            amounts(entry.requests),
            self._since(entry.created),
            None if entry.placed is None else self._since(entry.placed),
            None if entry.ended is None else self._since(entry.ended),
            phase,
            *why,
        )

    def _uncreated(self, entry: JobEntry) -> Iterator[PodOutcome]:
        """A Job has no pods until it is admitted, yet those are the pods that a reader looks for."""
        if entry.job and not entry.pods:
            why, arrived = self._why_job(entry), self._since(entry.arrived)
            for name, requests in _planned(entry.job):
                where = entry.namespace, name, None, entry.name, entry.queue
                yield PodOutcome(*where, requests, arrived, None, None, "Pending", *why)

    def _why_job(self, entry: JobEntry) -> _Why:
        if entry.job and (name := entry.job.spec.scheduler_name) and name not in self._names:
            return _foreign(name)
        gang = self._scheduler.state.gangs.get(entry.group)
        if gang and (verdict := self._explain(gang).gang):
            return verdict.reason.value, verdict.message
        if entry.job:
            reason, message = recorded_reason(entry.job)
            return reason or entry.job.phase, message
        return self._why_pod(entry.pods[-1])

    def _why_pod(self, entry: PodEntry) -> _Why:
        if not entry.job:
            return _foreign(entry.pod.spec.scheduler_name)
        task = self._scheduler.state.tasks.get(entry.pod.uid)
        if task and task.gang:
            found = self._explain(task.gang)
            if verdict := found.pods.get(task, found.gang):
                return verdict.reason.value, verdict.message
        return recorded_reason(entry.pod)

    def _explain(self, gang: Gang) -> Explanation:
        if gang not in self._explanations:
            self._explanations[gang] = self._scheduler.explain(gang)
        return self._explanations[gang]


def _foreign(scheduler: str) -> _Why:
    return OTHER_SCHEDULER, f'Its scheduler is "{scheduler}", which is not simulated.'


def _planned(job: Job | None) -> Iterator[tuple[str, dict[str, float]]]:
    """The names and requests of a Job's pods."""
    if not job:
        return
    with suppress(ValueError):  # The Job's reason says what is wrong with it.
        tasks = [
            (task, amounts(requests_of(msgspec.convert(task.template, Pod)))) for task in job.spec.tasks()
        ]
        pods = ((pod_name(job.name, t.name, i), requests) for t, requests in tasks for i in range(t.replicas))
        yield from islice(pods, MOST_PODS)
