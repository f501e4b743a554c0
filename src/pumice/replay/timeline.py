"""Turns saved objects into what arrives when, and for how long it runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pumice.api import keys
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import BatchJob, Deployment
from pumice.api.meta import Json, Key, Object, key_of
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.scheduling import PodGroup
from pumice.inputs.workload import Workload
from pumice.replay import history, workloads
from pumice.replay.adoption import adopt
from pumice.simulator.documents import kind_of, merged, received, typed
from pumice.simulator.simulation import EPOCH


@dataclass(slots=True)
class Timeline:
    start: float
    arrivals: list[tuple[float, Json]] = field(default_factory=list)
    """In order."""
    pod_times: dict[Key, float] = field(default_factory=dict)
    job_times: dict[Key, float] = field(default_factory=dict)
    """Recorded run times, in seconds."""
    successors: dict[str, list[Json]] = field(default_factory=dict)
    """By the UID of a batch/v1 Job: the pods that follow its first ones."""
    notes: list[str] = field(default_factory=list)


def timeline_of(workload: Workload, scheduler_names: Sequence[str]) -> Timeline:
    return _Planner(workload, scheduler_names).plan()


class _Planner:
    def __init__(self, workload: Workload, scheduler_names: Sequence[str]) -> None:
        self._taken_at, self._scheduler_names = workload.taken_at, scheduler_names
        notes: list[str] = []
        documents = adopt(workload.documents, scheduler_names[0], notes)
        self._entries = [(each, typed(kind_of(each), each)) for each in map(received, documents)]
        self._timeline = Timeline(self._start(workload.origin), notes=notes)
        self._groups = {_key(found) for _, found in self._entries if isinstance(found, PodGroup)}
        self._jobs = {_key(found): found for _, found in self._entries if isinstance(found, Job)}
        self._pods: dict[tuple[str, Key], list[Pod]] = defaultdict(list)
        """By the kind and key of what they belong to."""
        self._parents: set[tuple[str, Key]] = set()
        for _, found in self._entries:
            if owner := found.controller:
                self._parents.add((owner.kind, _key(found, owner.name)))
            if isinstance(found, Pod):
                self._file(found)

    def plan(self) -> Timeline:
        timeline = self._timeline
        timeline.arrivals += [(timeline.start, each) for each in self._missing_namespaces()]
        # Work comes last in its instant, since a pod is refused without its PriorityClass.
        for document, found in sorted(self._entries, key=lambda entry: _is_work(*entry)):
            # The Job controller would make the pods itself if they came any later than their Job.
            created = (self._job_of(found) or found).created
            if self._taken_at is not None and 0 < found.created <= self._taken_at:
                documents = [document]
            else:
                documents = list(self._rewound(document, found))
            timeline.arrivals += [(max(created, timeline.start), each) for each in documents]
        timeline.arrivals.sort(key=lambda arrival: arrival[0])
        return timeline

    def _missing_namespaces(self) -> list[Json]:
        """Once it has seen one Namespace, the scheduler waits to see that of each gang."""
        given = {found.name for _, found in self._entries if isinstance(found, Namespace)}
        missing = {found.namespace for _, found in self._entries if given and found.namespace} - given
        return [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in sorted(missing)]

    def _start(self, origin: float | None) -> float:
        """Nodes and other schedulers' pods may be years older than the work, and those years are skipped."""
        if self._taken_at is not None:
            return self._taken_at
        ours = (
            found.created or origin for document, found in self._entries if self._is_ours(document, found)
        )
        all_there = max((found.created for _, found in self._entries if found.created), default=EPOCH)
        return min(filter(None, ours), default=all_there)

    def _is_ours(self, document: Json, found: Object) -> bool:
        if isinstance(found, Job | PodGroup):
            return True
        if not _is_work(document, found):
            return False
        pod = document if isinstance(found, Pod) else document.get("spec", {}).get("template", {})
        return pod.get("spec", {}).get("schedulerName") in self._scheduler_names

    def _file(self, pod: Pod) -> None:
        if job := owning_job(pod):
            self._pods["Job", _key(pod, job.name)].append(pod)
        if group := pod.annotations.get(keys.GROUP_NAME):
            self._pods["PodGroup", _key(pod, group)].append(pod)
        if (owner := pod.controller) and owner.kind == "ReplicaSet":
            self._parents.add(("Deployment", _key(pod, owner.name.rpartition("-")[0])))

    def _job_of(self, child: Object) -> Job | None:
        owner = owning_job(child)
        return self._jobs.get(_key(child, owner.name)) if owner else None

    def _runs(self, found: Job | PodGroup) -> bool:
        pods = self._pods.get((found.api.kind, _key(found)), ())
        return any(pod.spec.node_name and not pod.finished for pod in pods)

    def _rewound(self, document: Json, found: Object) -> Iterator[Json]:
        """What runs stays as it is. The rest is submitted again."""
        if job := self._job_of(found):
            if self._runs(job):
                yield document
        elif isinstance(found, Job):
            yield document if self._runs(found) else self._job(document, found)
        elif isinstance(found, PodGroup):
            yield document if self._runs(found) else history.as_new(document)
        elif isinstance(found, Pod):
            yield self._pod(document, found)
        elif _is_work(document, found):
            yield from self._workload(document, found)
        else:
            yield document

    def _job(self, document: Json, job: Job) -> Json:
        pods = self._pods.get(("Job", _key(job)), ())
        times = {_key(pod): time for pod in pods if (time := history.recorded_by_pod(pod)) is not None}
        self._timeline.pod_times |= times
        if (time := history.recorded_by_job(job)) is None:
            time = max(times.values(), default=None)
        if time is not None:
            self._timeline.job_times[_key(job)] = time
        elif (job.finished or job.phase == "Aborted") and not job.spec.running_estimate:
            return document  # It would run for ever, which it certainly did not.
        return history.as_new(document) if "status" in document else document

    def _pod(self, document: Json, pod: Pod) -> Json:
        if (time := history.recorded_by_pod(pod)) is not None:
            self._timeline.pod_times[_key(pod)] = time
            ours = pod.spec.scheduler_name in self._scheduler_names
            document = history.unbound(document) if ours else history.as_new(document)
        group = pod.annotations.get(keys.GROUP_NAME)
        if group and pod.spec.node_name and _key(pod, group) not in self._groups:
            note = "Some pods that ran came without their PodGroups, so they are not replayed as gangs."
            self._timeline.notes += [note] * (note not in self._timeline.notes)
            return merged(document, {"metadata": {"annotations": {keys.GROUP_NAME: None}}})
        return document

    def _workload(self, document: Json, found: Object) -> Iterator[Json]:
        if (document["kind"], _key(found)) in self._parents:
            yield history.as_new(document)
            return
        if not found.name:
            name = f"{found.metadata.generate_name}{len(self._timeline.arrivals):05x}"
            document = merged(document, {"metadata": {"name": name}})
        time = history.recorded_by_batch_job(found) if isinstance(found, BatchJob) else None
        at_once, in_all = workloads.sizes_of(document)
        yield (document := workloads.with_uid(history.as_new(document)))
        if isinstance(found, Deployment):
            yield (document := workloads.replica_set_of(document))
        pods = [workloads.pod_of(document, index) for index in range(in_all)]
        if pods and time is not None:
            each = time / math.ceil(in_all / at_once)
            self._timeline.pod_times |= {_key(found, pod["metadata"]["name"]): each for pod in pods}
        self._timeline.successors[document["metadata"]["uid"]] = pods[at_once:]
        yield from pods[:at_once]


def _key(found: Object, name: str = "") -> Key:
    """Of the object, or of another in its namespace."""
    return key_of(found.namespace or "default", name or found.name)


def _is_work(document: Json, found: Object) -> bool:
    kind = document["apiVersion"], document["kind"]
    return isinstance(found, Pod | Job | PodGroup) or kind in workloads.KINDS
