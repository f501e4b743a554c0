"""What may stand between pods and their eviction: cooldown, the eviction cap and disruption budgets."""

from collections.abc import Iterable, Sequence

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import Count, count_key, digest, read_counts, write_counts
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.conditions import true_since
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job, job_of, owning_job
from pumice.api.volcano.cooldown import cooldown_time, eviction_limit
from pumice.controllers.migration.members import group_of, pods_of_group, runs
from pumice.runtime.store import Store

_NEVER = Count()


def cooled_at(pods: Iterable[Pod]) -> float:
    """When the last of them leaves its cooldown."""
    until = 0.0
    for pod in filter(runs, pods):
        if seconds := cooldown_time(pod):
            since = true_since(pod.condition("PodScheduled"))
            # The timestamp is rounded down to a second, and the protection must not end early.
            until = max(until, (pod.created if since is None else since) + 1 + seconds)
    return until


def count_evictions(pods: Sequence[Pod], store: Store) -> list[Patch] | str:
    """The write that counts these pods of one gang, unless it is made already, or why the cap forbids it."""
    job, group = job_of(pods[0], store[Job]), group_of(pods[0], store)
    limited = [(pod, limit) for pod in pods if runs(pod) and (limit := eviction_limit(pod, job, group))]
    if not limited:
        return []
    unreadable = f"{keys.MAX_COOLDOWN_TIMES} is set, and {keys.EVICTION_COUNTS} cannot be read"
    if not (holder := job if owning_job(pods[0]) else group):
        return unreadable
    try:
        counts = read_counts(holder)
    except ValueError:
        return unreadable
    due: dict[str, set[str]] = {}
    for pod, limit in limited:
        count = counts.get(key := count_key(pod), _NEVER)
        if digest(pod) not in count.last:
            if count.evictions >= limit:
                return (
                    f'Pod "{pod.key}" has been evicted as often as {keys.MAX_COOLDOWN_TIMES} allows: {limit}'
                )
            due.setdefault(key, set()).add(digest(pod))
    # Another eviction under a shared count may still be under way, and must not be counted again.
    for peer in pods_of_group(pods[0], store) if due else ():
        if (key := count_key(peer)) in due and digest(peer) in counts.get(key, _NEVER).last:
            due[key].add(digest(peer))
    raised = {key: Count(counts.get(key, _NEVER).evictions + 1, tuple(sorted(due[key]))) for key in due}
    return [write_counts(holder, {**counts, **raised})] if raised else []


def budget_refusal(pods: Sequence[Pod], budgets: Iterable[PodDisruptionBudget]) -> str | None:
    """The Eviction API judges one pod at a time, and so could let half of a gang go."""
    for budget in budgets:
        needed, allowed = (
            sum(pod.ready and budget.covers(pod) for pod in pods),
            budget.status.disruptions_allowed,
        )
        if needed > max(allowed, 0):
            return (
                "Cannot evict pod as it would violate the pod's disruption budget. "
                f'PodDisruptionBudget "{budget.key}" allows {allowed}, and this job needs {needed}.'
            )
    return None
