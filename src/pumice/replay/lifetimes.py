"""When nodes, jobs and pods came, were placed and ended during a replay. The sums are drawn afterwards."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from pumice.api import keys
from pumice.api.effects import Cause, Result
from pumice.api.koordinator.coscheduling import GROUP_PREFIX, gang_name, group_name
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.kubernetes.workloads import BatchJob, ReplicaSet
from pumice.api.meta import Key, Object, key_of
from pumice.api.quantity import Resources
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.oversubscription import allocatable_of
from pumice.api.volcano.scheduling import MADE_GROUP_PREFIX, PodGroup
from pumice.simulator.server import ApiServer, Stored


@dataclass(slots=True, eq=False)
class JobEntry:
    kind: str
    namespace: str
    name: str
    arrived: float
    queue: str = keys.DEFAULT_QUEUE
    job: Job | None = None
    group: Key = ""
    pods: list["PodEntry"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class PodEntry:
    pod: Pod
    """As last seen."""
    job: JobEntry | None
    requests: Resources
    created: float
    came_bound: bool
    placed: float | None = None
    ended: float | None = None
    eviction: Cause | None = None


class Lifetimes:
    def __init__(self, server: ApiServer, scheduler_names: tuple[str, ...]) -> None:
        self.jobs: dict[tuple[str, str, str], JobEntry] = {}
        self.pods: dict[str, PodEntry] = {}
        """By UID."""
        self.nodes: dict[str, tuple[float, Resources]] = {}
        """When each came, and its allocatable."""
        self.last_news = server.now
        """When work last came, was placed or ended."""
        self.repeats = Counter[Key]()
        """How often each pod was replaced since anything happened for the first time."""
        self.most_repeats = 0
        self._server, self._scheduler_names = server, scheduler_names
        self._residents: dict[str, set[PodEntry]] = defaultdict(set)
        self._happened: set[tuple[str, Key]] = set()

    def watch(self, stored: Stored, deleted: bool) -> None:
        found = stored.object
        if isinstance(found, Pod):
            self._see_pod(found, deleted)
        elif isinstance(found, Job):
            if not found.finished or ("Job", found.namespace, found.name) in self.jobs:
                entry = self._job("Job", found.namespace, found.name)
                entry.job = found
                if not entry.group:
                    entry.queue = found.spec.queue or keys.DEFAULT_QUEUE
        elif isinstance(found, PodGroup):
            if found.status.phase != "Completed" and not deleted:
                entry = self._job_of(found, found.name)
                entry.group, entry.queue = found.key, found.spec.queue or keys.DEFAULT_QUEUE
        elif isinstance(found, Node) and found.name not in self.nodes:
            self.nodes[found.name] = self._server.now, allocatable_of(found)

    def note_evictions(self, result: Result, now: float) -> None:
        for pod, cause in result.evictions():
            if (entry := self.pods.get(pod.uid)) and not cause.rule.is_its_jobs:
                entry.eviction = None if entry.pod.finished else cause

    def is_taken(self, pod: Pod) -> bool:
        """Whether pods that the replay placed leave this one no room on the node that it names."""
        residents = self._residents[pod.spec.node_name]
        if all(entry.came_bound for entry in residents) or pod.spec.node_name not in self.nodes:
            return False
        _, allocatable = self.nodes[pod.spec.node_name]
        return any(
            amount + sum(entry.requests.get(name, 0) for entry in residents) > allocatable.get(name, 0)
            for name, amount in requests_of(pod).items()
        )

    def _see_pod(self, pod: Pod, deleted: bool) -> None:
        now, node = self._server.now, pod.spec.node_name
        if not (entry := self.pods.get(pod.uid)):
            if pod.finished:
                return
            ours = pod.spec.scheduler_name in self._scheduler_names
            job = self._job_of(pod, _group_of(pod)) if ours else None
            entry = self.pods[pod.uid] = PodEntry(pod, job, requests_of(pod), now, bool(node))
            if job:
                job.pods.append(entry)
            self._note("created", pod)
        elif entry.job and pod.annotations.get(keys.GROUP_NAME, "").startswith(GROUP_PREFIX):
            self._refile(entry, entry.job, self._job_of(pod, _group_of(pod)))
        entry.pod = pod
        if node and entry.placed is None:
            entry.placed = now
            self._residents[node].add(entry)
            self._note("placed", pod)
        if (deleted or pod.finished) and entry.ended is None:
            entry.ended = now
            self._residents[node].discard(entry)
            self._note("finished" if pod.finished else "removed", pod)

    def _note(self, what: str, pod: Pod) -> None:
        self.last_news = self._server.now
        if (event := (what, pod.key)) not in self._happened:
            self._happened.add(event)
            self.repeats.clear()
            self.most_repeats = 0
        elif what == "created":
            self.repeats[pod.key] += 1
            self.most_repeats = max(self.most_repeats, self.repeats[pod.key])

    def _refile(self, entry: PodEntry, old: JobEntry, new: JobEntry) -> None:
        """Which gangs bind together shows only when their pods are enrolled."""
        if new is not old:
            entry.job = new
            new.pods.append(entry)
            old.pods.remove(entry)
            if not old.pods:
                self.jobs.pop((old.kind, old.namespace, old.name), None)

    def _job_of(self, member: Object, group: str) -> JobEntry:
        namespace, owner = member.namespace, member.controller
        if job := owning_job(member):
            return self._job("Job", namespace, job.name)
        if group and not group.startswith(MADE_GROUP_PREFIX):
            return self._job("PodGroup", namespace, group)
        if not owner:
            return self._job(member.api.kind, namespace, member.name)
        if owner.kind == "ReplicaSet" and (
            stored := self._server[ReplicaSet].get(key_of(namespace, owner.name))
        ):
            owner = stored.object.controller or owner
        is_batch = (owner.api_version, owner.kind) == (BatchJob.api.api_version, BatchJob.api.kind)
        return self._job("Job.batch" if is_batch else owner.kind, namespace, owner.name)

    def _job(self, kind: str, namespace: str, name: str) -> JobEntry:
        if not (entry := self.jobs.get(key := (kind, namespace, name))):
            entry = self.jobs[key] = JobEntry(*key, self._server.now)
            self.last_news = self._server.now
        return entry


def _group_of(pod: Pod) -> str:
    return pod.annotations.get(keys.GROUP_NAME) or (group_name(name) if (name := gang_name(pod)) else "")


def requests_of(pod: Pod) -> Resources:
    with suppress(ValueError):  # The scheduler gives a bad quantity as the pod's reason.
        return pod_requests(pod.spec)
    return {}
