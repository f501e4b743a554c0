"""The defaults that Volcano's webhook would have written into a Job's spec."""

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job, JobSpec
from pumice.controllers.job.plugins import with_implied
from pumice.controllers.job.volumes import claim_name

_MAX_RETRY = 3


def with_defaults(job: Job, scheduler_name: str) -> JobSpec:
    spec = job.spec
    tasks: list[Json] = [
        raw
        | {
            "name": task.name or f"default{position}",
            "minAvailable": task.minimum,
            "maxRetry": task.max_retry or _MAX_RETRY,
        }
        for position, (raw, task) in enumerate(zip(spec.raw_tasks, spec.tasks(), strict=True))
    ]
    volumes = [
        raw | {"volumeClaimName": claim_name(job, position)}
        if volume.volume_claim is not None and not volume.volume_claim_name
        else raw
        for position, (raw, volume) in enumerate(zip(spec.raw_volumes, spec.volumes(), strict=True))
    ]
    return replace(
        spec,
        raw_tasks=tuple(tasks),
        raw_volumes=tuple(volumes),
        plugins=with_implied(spec.plugins),
        scheduler_name=spec.scheduler_name or scheduler_name,
        queue=spec.queue or keys.DEFAULT_QUEUE,
        min_available=spec.min_available or sum(task["minAvailable"] for task in tasks),
        max_retry=spec.max_retry or _MAX_RETRY,
    )
