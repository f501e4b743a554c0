"""What may stand between pods and their eviction: cooldown, the eviction cap and disruption budgets."""

from collections.abc import Iterable, Sequence

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import (
    count_key,
    counted,
    evictions_of,
    raise_counts,
    read_counts,
    write_counts,
)
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job, job_of, owning_job
from pumice.api.volcano.cooldown import cooled_at, eviction_limit
from pumice.controllers.migration.members import group_of, pods_of_group, runs
from pumice.runtime.store import Store


def all_cooled_at(pods: Iterable[Pod], now: float) -> float:
    return max((cooled_at(pod, now) for pod in pods if runs(pod)), default=0)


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
    fresh = [(pod, limit) for pod, limit in limited if not counted(counts, pod)]
    for pod, limit in fresh:
        if evictions_of(counts, count_key(pod)) >= limit:
            return f'Pod "{pod.key}" has been evicted as often as {keys.MAX_COOLDOWN_TIMES} allows: {limit}'
    if not (victims := [pod for pod, _ in fresh]):
        return []
    raised = raise_counts(counts, map(count_key, victims), victims, pods_of_group(pods[0], store))
    return [write_counts(holder, raised)]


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
