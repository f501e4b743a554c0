"""Warns of cooldown, sla and task-topology settings that cannot be read, once for each object and value."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, Record
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind, Object
from pumice.api.times import positive_duration
from pumice.api.volcano import task_topology
from pumice.api.volcano.batch import Job, job_of, owning_job
from pumice.api.volcano.cooldown import SETTINGS, invalid_settings, template_settings
from pumice.api.volcano.scheduling import PodGroup
from pumice.runtime.store import Change, Store

_MOST_TOLD = 5
_READ = {*SETTINGS, *keys.SLA_WAITING_TIME, *task_topology.KEYS, keys.COOLDOWN_WARNINGS}


class SettingWarnings:
    """What was said is kept on the object, apart from `pumice.dev/problem`: the object still runs."""

    name = "podgroup-controller/cooldown"
    kinds: tuple[Kind, ...] = (Job, PodGroup, Pod)

    def __init__(self, store: Store, scheduler_names: Collection[str]) -> None:
        self._store = store
        self._scheduler_names = scheduler_names

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if (
            (found := change.new)
            and _may_matter(change.old, found)
            and (keys.COOLDOWN_WARNINGS in found.annotations or self._warnings(found))
        ):
            yield f"{change.kind.api.kind} {found.key}"

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        name, _, key = key.partition(" ")
        found = self._store[next(kind for kind in self.kinds if kind.api.kind == name)].get(key)
        if not found:
            return []
        warnings, said = self._warnings(found), found.annotations.get(keys.COOLDOWN_WARNINGS, "").splitlines()
        if warnings == said:
            return []
        body = {"metadata": {"annotations": {keys.COOLDOWN_WARNINGS: "\n".join(warnings) or None}}}
        events = [Record(found, "Invalid", text, warning=True) for text in warnings if text not in said]
        return [Patch(found, body, lane=Lane.REPORT), *events]

    def _warnings(self, found: Object) -> list[str]:
        if isinstance(found, Pod) and found.spec.scheduler_name not in self._scheduler_names:
            return []
        warnings = _invalid(found)
        if warnings and owning_job(found):
            # The Job speaks for the copies on its pods, of which there may be thousands.
            job = job_of(found, self._store[Job])
            told = _invalid(job) if job else warnings
            return [text for text in warnings if text not in told]
        return warnings


def _may_matter(old: Object | None, new: Object) -> bool:
    """A quick test, since it is asked of every change to every pod."""
    if isinstance(new, Job):
        return not isinstance(old, Job) or (old.spec, old.labels, old.annotations) != (
            new.spec,
            new.labels,
            new.annotations,
        )
    return not (new.annotations.keys().isdisjoint(_READ) and new.labels.keys().isdisjoint(_READ))


def _invalid(found: Object) -> list[str]:
    templates = [template for _, template in template_settings(found)] if isinstance(found, Job) else []
    warnings = {text for source in (found, *templates) for text in invalid_settings(source)}
    for key in () if isinstance(found, Pod) else keys.SLA_WAITING_TIME:
        if (text := found.annotations.get(key)) is not None and not positive_duration(text):
            warnings.add(f"Ignored {key}: {text[:40]!r} is not a duration above zero, such as 30m")
    if not isinstance(found, Pod):
        mistakes = islice(task_topology.topology_mistakes(found), _MOST_TOLD)
        warnings |= {f"Ignored {message}" for _, message in mistakes}
    return sorted(warnings)
