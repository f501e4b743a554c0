"""The writes of an eviction. First comes a note on the pod's Job, so that no retry is spent."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

from pumice.api import keys
from pumice.api.effects import Cause, Delete, Patch, Record
from pumice.api.indexes import NONE, Indexes, decode_record, encode_record
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Struct
from pumice.api.volcano.batch import Job, job_of, place_of


class _Note(Struct, frozen=True):
    version: Literal[1]
    tasks: dict[str, Indexes]


def evicted_by_pumice(job: Job) -> dict[str, Indexes]:
    """By task. The Job controller strikes an index out before it replaces that pod."""
    if text := job.annotations.get(keys.EVICTED):
        with suppress(ValueError):  # At worst, a retry is spent.
            return decode_record(text, _Note).tasks
    return {}


def unnoted(victims: Iterable[Pod], jobs: Mapping[Key, Job]) -> list[Patch]:
    """The notes that must be written before these pods are evicted."""
    notes: dict[Key, dict[str, Indexes]] = {}
    for pod in victims:
        if (job := job_of(pod, jobs)) and (place := place_of(job.name, pod)):
            tasks = notes.get(job.key) or notes.setdefault(job.key, evicted_by_pumice(job))
            tasks[place[0]] = tasks.get(place[0], NONE) | Indexes.of(place[1])
    changed = ((jobs[key], tasks) for key, tasks in notes.items())
    return [note_evictions(job, tasks) for job, tasks in changed if tasks != evicted_by_pumice(job)]


def note_evictions(job: Job, tasks: Mapping[str, Indexes]) -> Patch:
    kept = {task: indexes for task, indexes in tasks.items() if indexes}
    text = encode_record(_Note(1, kept)) if kept else None
    return Patch(job, {"metadata": {"annotations": {keys.EVICTED: text}}}, guarded=True)


def delete_and_tell(pod: Pod, cause: Cause) -> tuple[Delete, Record]:
    return Delete(pod, cause=cause), evicted_event(pod, cause.detail)


def evicted_event(pod: Pod, message: str) -> Record:
    return Record(pod, "Evict", message, warning=True)
