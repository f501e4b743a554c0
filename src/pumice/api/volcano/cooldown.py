"""Cooldown protection's settings: how long after its start, and after how many evictions, a pod is spared."""

import re
from collections.abc import Iterator

from pumice.api import keys
from pumice.api.kubernetes.conditions import true_since
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Object, ObjectMeta
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import Job

SETTINGS = (keys.COOLDOWN_TIME, keys.MAX_COOLDOWN_TIMES)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def cooldown_time(pod: Object) -> float:
    for text in filter(None, (pod.labels.get(keys.COOLDOWN_TIME), pod.annotations.get(keys.COOLDOWN_TIME))):
        if (seconds := _duration(text)) is not None:
            return max(seconds, 0)
    return 0


def cooled_at(pod: Pod, now: float) -> float:
    """When it leaves its cooldown. A pod that is not seen to be bound yet counts as starting now."""
    if not (seconds := cooldown_time(pod)):
        return 0
    if (since := true_since(pod.condition("PodScheduled"))) is None:
        since = pod.created if pod.spec.node_name else now
    # The timestamp is rounded down to a second, and the protection must not end early.
    return since + 1 + seconds


def eviction_limit(*sources: Object | None) -> int | None:
    """The first valid value counts, annotations before labels. None is unlimited, and so is 0 or less."""
    for source in filter(None, sources):
        for given in (source.annotations, source.labels):
            if (text := given.get(keys.MAX_COOLDOWN_TIMES)) and (limit := _integer(text)) is not None:
                return limit if limit > 0 else None
    return None


def invalid_settings(source: Object) -> Iterator[str]:
    for given in (source.annotations, source.labels):
        if (text := given.get(keys.MAX_COOLDOWN_TIMES)) is not None and _integer(text) is None:
            yield f"Ignored {keys.MAX_COOLDOWN_TIMES}: {text[:40]!r} is not a whole number"
        if (text := given.get(keys.COOLDOWN_TIME)) is not None and _duration(text) is None:
            yield f"Ignored {keys.COOLDOWN_TIME}: {text[:40]!r} is not a duration such as 600s"


def template_settings(job: Job) -> Iterator[tuple[Json, Object]]:
    """Each task as stored, with an object that has the settings of its template."""
    for task in job.spec.raw_tasks:
        metadata = _mapping(_mapping(task.get("template")).get("metadata"))
        labels, annotations = (
            {key: str(given[key]) for key in SETTINGS if given.get(key) is not None}
            for given in (_mapping(metadata.get("labels")), _mapping(metadata.get("annotations")))
        )
        yield task, Object(metadata=ObjectMeta(labels=labels, annotations=annotations))


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text.strip()) else None


def _duration(text: str) -> float | None:
    try:
        return parse_duration(text.strip())
    except ValueError:
        return None
