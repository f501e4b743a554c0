"""What objects that were saved from a cluster say of their past, and how they looked when they were new."""

from datetime import datetime

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import BatchJob
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.simulator.documents import merged

_LEFT_BY_THE_PAST = (keys.EVICTED, keys.EVICTION_COUNTS, keys.BACKFILLED, keys.ADMITTED, keys.PROBLEM)


def recorded_by_pod(pod: Pod) -> float | None:
    stops = (status.state.terminated for status in pod.status.container_statuses)
    end = max((stop.finished_at for stop in stops if stop and stop.finished_at), default=None)
    return _between(pod.status.start_time or pod.metadata.creation_timestamp, end) if pod.finished else None


def recorded_by_job(job: Job) -> float | None:
    """Of its last attempt."""
    starts = [each.last_transition_time for each in job.status.conditions if each.status == "Running"]
    if not (starts and (job.finished or job.phase == "Aborted")):
        return None
    return _between(starts[-1], job.status.state.last_transition_time)


def recorded_by_batch_job(job: BatchJob) -> float | None:
    failures = (each.last_transition_time for each in job.status.conditions if each.type == "Failed")
    return _between(job.status.start_time, job.status.completion_time or next(failures, None))


def as_new(document: Json) -> Json:
    metadata: Json = dict.fromkeys(("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"))
    if "annotations" in document["metadata"]:
        metadata["annotations"] = dict.fromkeys(_LEFT_BY_THE_PAST)
    return merged(document, {"metadata": metadata, "status": None})


def unbound(pod: Json) -> Json:
    return merged(as_new(pod), {"spec": {"nodeName": None}})


def _between(start: datetime | None, end: datetime | None) -> float | None:
    return max(end.timestamp() - start.timestamp(), 0) if start and end else None
