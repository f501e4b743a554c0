"""What may stand between pods and their eviction: cooldown, the eviction cap and disruption budgets."""

from collections.abc import Iterable, Sequence

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.eviction_counts import (
    Loss,
    absent_limits,
    count_key,
    evictions_of,
    raise_counts,
    read_counts,
    uncounted,
    write_counts,
)
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import key_of
from pumice.api.volcano.batch import Job, eviction_scope, job_of, owning_job
from pumice.api.volcano.cooldown import cooled_at, eviction_limit
from pumice.controllers.migration.members import group_of, pods_of_group, role_of, runs
from pumice.runtime.store import Store


def all_cooled_at(pods: Iterable[Pod], now: float) -> float:
    return max((cooled_at(pod, now) for pod in pods if runs(pod)), default=0)


def count_evictions(pods: Sequence[Pod], store: Store, intact: bool = True) -> list[Patch] | str:
    """The write that counts these pods of one gang, unless it is made already, or why the cap forbids it."""
    job, group = job_of(pods[0], store[Job]), group_of(pods[0], store)
    limited = [(pod, limit) for pod in pods if runs(pod) and (limit := eviction_limit(pod, job, group))]
    absent = {}
    if job and intact and (running := {pod.name: role_of(pod) for pod in pods if runs(pod)}):
        scopes = {role: eviction_scope(job, role) for role in set(running.values())}
        absent = absent_limits(job, group, scopes, running)
    if not (loss := Loss(limited, absent, pods[0])).limited:
        return []
    unreadable = f"{keys.MAX_COOLDOWN_TIMES} is set, and {keys.EVICTION_COUNTS} cannot be read"
    if not (holder := job if owning_job(pods[0]) else group):
        return unreadable
    try:
        counts = read_counts(holder)
    except ValueError:
        return unreadable
    for key, limit in (due := uncounted(counts, loss)).items():
        if evictions_of(counts, key) >= limit:
            name = next((pod.key for pod in pods if count_key(pod) == key), key_of(holder.namespace, key))
            return f'Pod "{name}" has been evicted as often as {keys.MAX_COOLDOWN_TIMES} allows: {limit}'
    return [write_counts(holder, raise_counts(counts, [loss], pods_of_group(pods[0], store)))] if due else []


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
