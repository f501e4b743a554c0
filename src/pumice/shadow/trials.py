"""Runs the shadow's configuration for a moment on a copy of real objects. The copy is then thrown away."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod, PodStatus
from pumice.api.meta import Json, Key, Kind, Object
from pumice.api.patches import as_json
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.scheduling import PodGroup, PodGroupStatus
from pumice.controllers.job.controller import JobController
from pumice.core import Options, build_core
from pumice.diagnosis.whatif import Trial
from pumice.runtime.core import Core
from pumice.runtime.runner import Runner
from pumice.runtime.store import Change, Store
from pumice.scheduler.config import without_extender
from pumice.shadow.history import Objects, running_in
from pumice.simulator.server import ApiServer, Stored

_MOMENT = 0.5


def scheduler_only(options: Options) -> Options:
    config = without_extender(options.config)
    return replace(options, config=config, components=("scheduler",), defragment=None)


def watched_kinds(options: Options) -> list[Kind]:
    return build_core(scheduler_only(options))[0].kinds


def unstarted(objects: Objects, gangs: Collection[Key]) -> Objects:
    """The same cluster, but these gangs have been admitted and still await their nodes."""
    pods, groups = dict(objects[Pod]), dict(objects[PodGroup])
    for key, pod in objects[Pod].items():
        if isinstance(pod, Pod) and running_in(pod) in gangs:
            pods[key] = changed(pod, spec=changed(pod.spec, node_name=""), status=PodStatus())
    for key in gangs:
        if group := groups.get(key):
            groups[key] = changed(group, status=PodGroupStatus(phase="Inqueue"))
    return objects | {Pod: pods, PodGroup: groups}


class Trials:
    def __init__(self) -> None:
        self._stored: dict[int, Stored] = {}
        """Of the last trial, by the identity of their objects, most of which the next one has too."""

    def run(self, objects: Objects, options: Options, now: float) -> Trial:
        """Raises `CannotKnow`."""
        known = self._stored
        self._stored = {
            id(found): known.get(id(found)) or Stored(kind, _document(found), found)
            for kind, of_kind in objects.items()
            for found in of_kind.values()
        }
        server = ApiServer(now)
        server.load(self._stored.values())
        trial = Trial(server, scheduler_only(options))
        groups = (group for group in objects[PodGroup].values() if isinstance(group, PodGroup))
        if jobs := {owner.uid for group in groups if not group.admitted and (owner := owning_job(group))}:
            store = _OnlyJobs(jobs)
            trial.attach(Core(store, [Runner(JobController(store, options.scheduler_names[0]), store)]))
        trial.run_until(now + _MOMENT)
        return trial


class _OnlyJobs(Store):
    """Shows the Job controller only the Jobs that await admission, so that it makes pods for no others."""

    def __init__(self, uids: Collection[str]) -> None:
        super().__init__()
        self._uids = uids

    def apply(self, news: Seen | Listed) -> Iterator[Change[Any]]:
        if news.kind not in (Job, Pod, PodGroup):
            return super().apply(news)
        if isinstance(news, Listed):
            return super().apply(Listed(news.kind, list(filter(self._wanted, news.objects)), news.version))
        return super().apply(news) if self._wanted(news.object) else iter(())

    def _wanted(self, found: Object) -> bool:
        return (owning_job(found) or found).uid in self._uids


def _document(found: Object) -> Json:
    """Only the fields that Pumice reads, and those that the in-memory API server counts on."""
    document: Json = as_json(found)
    document.update(apiVersion=found.api.api_version, kind=found.api.kind)
    document["metadata"].setdefault("generation", 1)
    if isinstance(found, Pod):
        document.setdefault("spec", {})["terminationGracePeriodSeconds"] = 30
    return document
