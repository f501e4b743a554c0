"""The defaults that Volcano's webhook would have written into a Job's spec."""

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.batch import JobSpec
from pumice.api.meta import Json

_MAX_RETRY = 3


def with_defaults(spec: JobSpec, scheduler_name: str) -> JobSpec:
    tasks: list[Json] = [
        raw
        | {
            "name": task.name or f"default{position}",
            "minAvailable": task.minimum,
            "maxRetry": task.max_retry or _MAX_RETRY,
        }
        for position, (raw, task) in enumerate(zip(spec.raw_tasks, spec.tasks(), strict=True))
    ]
    return replace(
        spec,
        raw_tasks=tuple(tasks),
        scheduler_name=spec.scheduler_name or scheduler_name,
        queue=spec.queue or keys.DEFAULT_QUEUE,
        min_available=spec.min_available or sum(task["minAvailable"] for task in tasks),
        max_retry=spec.max_retry or _MAX_RETRY,
    )
