"""The workload that a pod belongs to, and how many of its pods a limit allows."""

from collections.abc import Collection

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import WORKLOAD_KINDS
from pumice.api.meta import Key, key_of
from pumice.api.volcano.batch import Job, job_of
from pumice.api.volcano.scheduling import PodGroup
from pumice.runtime.store import Store


def workload_of(pod: Pod) -> str | None:
    """Such as `ReplicaSet default/web`. A pod with no controller counts under its PodGroup."""
    if owner := pod.controller:
        return f"{owner.kind} {key_of(pod.namespace, owner.name)}"
    group = _group(pod)
    return f"PodGroup {group}" if group else None


def siblings(pod: Pod, store: Store) -> Collection[Pod]:
    """The pod is among them."""
    workload = workload_of(pod)
    return store.index(Pod, workload_of)[workload].values() if workload else [pod]


def replicas(pod: Pod, store: Store) -> int:
    if job := job_of(pod, store[Job]):
        return sum(task.get("replicas") or 0 for task in job.spec.raw_tasks)
    if (owner := pod.controller) and (kind := WORKLOAD_KINDS.get((owner.api_version, owner.kind))):
        found = store[kind].get(key_of(pod.namespace, owner.name))
        if found and (count := found.spec.replicas or found.spec.parallelism):
            return count
    group = store[PodGroup].get(_group(pod))
    living = sum(not (other.finished or other.terminating) for other in siblings(pod, store))
    return max(living, group.spec.min_member if group else 0)


def allowance(limit: int | str | None, replicas: int) -> int:
    """A number or a percentage, rounded down and at least 1. Unset, it grows with the workload."""
    if limit is None:
        return 1 if replicas < 4 else 2 if replicas <= 10 else replicas // 10
    text = str(limit)
    return max(int(text[:-1]) * replicas // 100 if text.endswith("%") else int(text), 1)


def _group(pod: Pod) -> Key:
    name = pod.annotations.get(keys.GROUP_NAME)
    return key_of(pod.namespace, name) if name else ""
