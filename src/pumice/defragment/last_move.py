"""When a plan last moved a workload. A Job keeps the note, since a restart replaces its PodGroup."""

import math
from datetime import datetime

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job, job_of
from pumice.controllers.migration.members import group_of
from pumice.runtime.store import Store


def moved_at(pod: Pod, store: Store) -> float:
    holder = _holder(pod, store)
    text = holder.annotations.get(keys.DEFRAGMENTED_AT, "") if holder else ""
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        return -math.inf


def note_move(pod: Pod, store: Store, time: float) -> list[Patch]:
    if not (holder := _holder(pod, store)) or moved_at(pod, store) == time:
        return []
    return [Patch(holder, {"metadata": {"annotations": {keys.DEFRAGMENTED_AT: format_time(time)}}})]


def _holder(pod: Pod, store: Store) -> Object | None:
    return job_of(pod, store[Job]) or group_of(pod, store)
