"""Lists on each JobTemplate the Jobs that were made from it."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane
from pumice.api.meta import Key, key_of
from pumice.api.patches import patch_status
from pumice.api.volcano.batch import Job
from pumice.api.volcano.flow import JobTemplate
from pumice.runtime.store import Change, Store


class JobTemplateController:
    name = "jobtemplate-controller"
    kinds = (JobTemplate, Job)

    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs = store.index(Job, _template_of)

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if change.kind is JobTemplate:
            yield change.latest.key
        elif (before := _template_of(change.old)) != (after := _template_of(change.new)):
            yield from filter(None, (before, after))

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        template = self._store[JobTemplate].get(key)
        names = sorted(job.name for job in self._jobs[key].values())
        if not template or names == sorted(template.status.job_depends_on_list):
            return []
        status = {"jobDependsOnList": names or None}
        return [patch_status(template, status, lane=Lane.REPORT)]


def _template_of(job: Job | None) -> Key | None:
    if not (job and (label := job.labels.get(keys.CREATED_BY_JOB_TEMPLATE))):
        return None
    namespace, _, name = label.partition(".")
    return key_of(namespace, name) if namespace == job.namespace else None
