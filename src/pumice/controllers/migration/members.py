"""Which pods must move together, so that a migration harms no gang."""

from collections.abc import Iterator, Sequence

import msgspec

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object
from pumice.api.volcano.batch import Action, Event, Job, Policy, Scope, eviction_scope, job_of
from pumice.api.volcano.preemptable import preemptable
from pumice.api.volcano.scheduling import PodGroup, group_key
from pumice.runtime.store import Store

_ENDINGS = (Action.ABORT_JOB, Action.TERMINATE_JOB, Action.COMPLETE_JOB)


def members(pod: Pod, store: Store) -> list[Pod] | str:
    """The pods that must move if this one does, itself first, or why it may not. Reads Jobs and PodGroups."""
    if not pod.spec.node_name or pod.finished:
        return [pod]
    job, group = job_of(pod, store[Job]), group_of(pod, store)
    spreads = job is not None and eviction_scope(job, role_of(pod)) > Scope.POD
    # The descheduler asks about every pod, and a large group that is no gang need not be walked.
    others = pods_of_group(pod, store) if spreads or (group and group.spec.min_member > 1) else []
    peers = [peer for peer in others if peer.uid != pod.uid and runs(peer)]
    wish = _setting(keys.MIGRATE, pod, job, group)
    if wish not in ("", "member", "gang"):
        return f'{keys.MIGRATE} is {wish[:40]!r}, and must be "member" or "gang"'
    moved = [pod]
    if job and peers and spreads:
        if wish != "gang":
            return (
                f'A policy of Job "{job.key}" would act on more than Pod "{pod.key}". '
                f'Annotate the Job with "{keys.MIGRATE}: gang" to move all its pods together'
            )
        moved += peers
    elif group and group.spec.min_member > 1 and wish != "member" and _needed(pod, peers, group):
        if wish != "gang":
            return (
                f'PodGroup "{group.key}" would fall below its minimum without Pod "{pod.key}". Annotate '
                f'the gang with "{keys.MIGRATE}: member" to move one pod, or "gang" to move all together'
            )
        moved += peers
    for member in moved:
        if not preemptable(member, group):
            return f'Pod "{member.key}" has "{keys.PREEMPTABLE}: false"'
    for role in sorted({role_of(member) for member in moved}):
        if job and (ending := next(_endings(job, role), None)):
            return f'Evicting Pod "{pod.key}" would end Job "{job.key}", by its policy {ending}'
    return moved


def collateral(pod: Pod, store: Store) -> str:
    """Why a pod that does not run may not be evicted. It moves alone, but a policy acts on its loss too."""
    if runs(pod) or pod.status.phase == "Succeeded" or not (job := job_of(pod, store[Job])):
        return ""
    if eviction_scope(job, role_of(pod)) is Scope.POD or not any(map(runs, pods_of_group(pod, store))):
        return ""
    return f'Pod "{pod.key}" does not run, and a policy of Job "{job.key}" would act on pods that do'


def group_of(pod: Pod, store: Store) -> PodGroup | None:
    return store[PodGroup].get(group_key(pod) or "")


def pods_of_group(pod: Pod, store: Store) -> list[Pod]:
    return [peer for _, peer in sorted(store.index(Pod, group_key)[group_key(pod)].items())]


def role_of(pod: Pod) -> str:
    return pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, "")


def runs(pod: Pod) -> bool:
    return bool(pod.spec.node_name) and not (pod.finished or pod.terminating)


def _setting(key: str, *sources: Object | None) -> str:
    words = (given.get(key) for each in sources if each for given in (each.annotations, each.labels))
    return next(filter(None, words), "").strip().lower()


def _needed(pod: Pod, peers: Sequence[Pod], group: PodGroup) -> bool:
    role = role_of(pod)
    alike = sum(role_of(peer) == role for peer in peers)
    return len(peers) < group.spec.min_member or alike < group.spec.min_task_member.get(role, 0)


def _endings(job: Job, role: str) -> Iterator[str]:
    """A policy with a timeout lapses once the replacement runs."""
    for task in job.spec.raw_tasks:
        if task.get("name") == role:
            own = msgspec.convert(task.get("policies") or (), tuple[Policy, ...])
            for policy in (*own, *job.spec.policies):
                if {Event.POD_EVICTED, "*"} & set(policy.all_events):
                    if policy.action in _ENDINGS and not policy.timeout:
                        yield policy.action
                    return
