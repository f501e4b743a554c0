"""How long work will run, as far as its owner has said. None means that nobody knows."""

from collections.abc import Iterable

from pumice.api.kubernetes.pod import Pod
from pumice.api.times import positive_duration
from pumice.api.volcano.batch import Job


def run_time(job: Job | None, pods: Iterable[Pod] = ()) -> float | None:
    """Seconds from a gang's start to its end: `runningEstimate` or `activeDeadlineSeconds`, if sooner.

    A Job that has no pods yet goes by its templates.
    """
    deadlines = [pod.spec.active_deadline_seconds for pod in pods]
    if job and not deadlines:
        specs = ((task.get("template") or {}).get("spec") or {} for task in job.spec.raw_tasks)
        deadlines = [spec.get("activeDeadlineSeconds") for spec in specs]
    known = [seconds for seconds in deadlines if isinstance(seconds, int) and seconds > 0]
    deadline = max(known) if known and len(known) == len(deadlines) else None
    estimate = positive_duration(job.spec.running_estimate) if job else None
    return min(filter(None, (estimate, deadline)), default=None)


def expected_end(job: Job | None, pod: Pod, now: float) -> float | None:
    """It lies in the past for a pod that has overrun. One that has not started is taken to start now."""
    if (seconds := run_time(job, [pod])) is None:
        return None
    return (pod.status.start_time.timestamp() if pod.status.start_time else now) + seconds
