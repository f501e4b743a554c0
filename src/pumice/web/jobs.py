"""Jobs, and the PodGroups that stand for other workloads.

Only the fields named here leave the process, so no environment value or command does.
"""

from collections import Counter

import msgspec

from pumice.api import keys
from pumice.api.eviction_counts import tallies
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key
from pumice.api.volcano.batch import Job, job_of
from pumice.api.volcano.scheduling import PodGroup, group_key
from pumice.controllers.job.ledger import read_ledger
from pumice.diagnosis.job_history import delayed_actions, restarts
from pumice.diagnosis.subject import phase_of, recorded_reason, waits
from pumice.diagnosis.usage import amounts_in
from pumice.web.gpu_map import natural, trouble_of
from pumice.web.gpus import gpus_in, gpus_of
from pumice.web.mirror import Contents

Workload = Job | PodGroup
MOST_PODS = 500


def workloads(contents: Contents) -> list[tuple[Workload, PodGroup | None]]:
    """Each with its PodGroup."""
    found: dict[str, tuple[Workload, PodGroup | None]] = {j.uid: (j, None) for j in contents[Job].values()}
    for group in contents[PodGroup].values():
        workload = job_of(group, contents[Job]) or group
        found[workload.uid] = workload, group
    return list(found.values())


def job_rows(contents: Contents) -> list[Json]:
    """Oldest first."""
    asked: Counter[Key] = Counter()
    held: Counter[Key] = Counter()
    for key, pod in contents[Pod].items():
        if not pod.finished:
            asked[group_key(pod) or ""] += contents.claims[key].gpus
            if pod.spec.node_name:
                held[group_key(pod) or ""] += contents.claims[key].gpus
    rows = [
        _row(each, group, asked[group.key] if group else 0) | {"held": held[group.key] if group else 0}
        for each, group in workloads(contents)
    ]
    return sorted(rows, key=lambda row: (row["created"], row["namespace"], row["name"]))


def _row(workload: Workload, group: PodGroup | None, gpus: int) -> Json:
    waiting = waits(workload)
    reason, message = recorded_reason(workload)
    if waiting and group:
        gpus = gpus or gpus_in(amounts_in(group.spec.min_resources))
        if not message:
            reason, message = recorded_reason(group)
    return {
        **_reference(workload),
        "uid": workload.uid,
        "queue": workload.spec.queue or keys.DEFAULT_QUEUE,
        "phase": phase_of(workload),
        "waiting": waiting,
        "created": workload.created,
        "running": workload.status.running,
        "gpus": gpus,
        "reason": reason,
        "message": message,
    }


def _reference(workload: Workload) -> Json:
    return {"kind": workload.api.kind, "namespace": workload.namespace, "name": workload.name}


def job_details(contents: Contents, kind: str, key: Key) -> Json | None:
    found = next(((w, g) for w, g in workloads(contents) if w.api.kind == kind and w.key == key), None)
    if not found:
        return None
    workload, group = found
    # A Job that has ended has no PodGroup, but keeps its finished pods.
    pods = [
        pod
        for pod in contents[Pod].values()
        if (group and group_key(pod) == group.key) or job_of(pod, contents[Job]) is workload
    ]
    gpus = sum(contents.claims[pod.key].gpus for pod in pods if not pod.finished)
    problems = contents.problems_with(Job, PodGroup, Pod)
    counts: dict[str, int] = {}
    timers, evictions = [], []
    try:
        evictions = msgspec.to_builtins(tallies(workload, pods, group))
    except ValueError as error:
        problems.append(f"Cannot read the evictions: {error}")
    if isinstance(workload, Job):
        try:
            ledger = read_ledger(workload)
            timers = delayed_actions(workload, ledger)[:MOST_PODS]
            counts = {row["pod"]: row["restarts"] for row in restarts(workload, ledger)}
        except ValueError as error:
            problems.append(f"Cannot read the restarts and timers: {error}")
    return {
        **_row(workload, group, gpus),
        "pods": [_pod(contents, pod) | {"restarts": counts.get(pod.name, 0)} for pod in _first(pods)],
        "podCount": len(pods),
        "timers": timers,
        "evictions": evictions[:MOST_PODS],
        "problems": problems,
    }


def node_details(contents: Contents, name: str) -> Json | None:
    if not (node := contents[Node].get(name)):
        return None
    pods = [pod for pod in contents[Pod].values() if pod.spec.node_name == name and not pod.finished]
    return {
        "gpus": gpus_of(node),
        "trouble": trouble_of(node),
        "pods": [
            _pod(contents, pod) | {"queue": contents.queue_of(pod), "job": _job_of(contents, pod)}
            for pod in _first(pods)
        ],
        "podCount": len(pods),
        "problems": contents.problems_with(Pod),
    }


def _first(pods: list[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: natural(pod.key))[:MOST_PODS]


def _pod(contents: Contents, pod: Pod) -> Json:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "phase": "Terminating" if pod.terminating else phase_of(pod),
        "node": pod.spec.node_name,
        "gpus": contents.claims[pod.key].gpus,
    }


def _job_of(contents: Contents, pod: Pod) -> Json | None:
    group = contents[PodGroup].get(group_key(pod) or "")
    workload = job_of(pod, contents[Job]) or group
    return _reference(workload) if workload else None
