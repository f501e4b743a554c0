"""Puts a waiting gang's blocker into words, for the gang and for each of its pods."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from pumice.scheduler.eligibility import pod_obstacle
from pumice.scheduler.placement import Placement
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class Explanation:
    gang: Verdict | None
    pods: dict[Task, Verdict]


def explain(gang: Gang, blocker: Blocker | None, placement: Placement) -> Explanation:
    """A pod's message opens with kube-scheduler's sentence whenever no node would take it."""
    pods = {}
    blocked = sorted(gang.having(Status.BLOCKED), key=placement.tiers.task_key)
    for task in blocked:
        if obstacle := pod_obstacle(task, placement.state.storage):
            pods[task] = Verdict(obstacle.reason, obstacle.message)
    if not blocker:
        return Explanation(next(iter(pods.values()), None), pods)

    cause = blocker.message
    if blocker.reason is Reason.TOO_FEW and blocked:
        first = blocked[0]
        cause += f' Pod "{first.pod.name}" waits: {pods[first].message if first in pods else "it is gated."}'
    with placement.plan.attempt():
        placement.release(gang)
        pending = []
        for task in placement.pending(gang):
            if too_few := placement.tiers.grouping.too_few_beside(task):
                pods[task] = Verdict(too_few.reason, too_few.message)
            else:
                pending.append(task)
        sentences = _sentences(pending, placement)
        if blocker.reason is Reason.UNSCHEDULABLE and (shortfall := _try_together(gang, pending, placement)):
            sentences = shortfall.sentences | sentences
            cause = _join(shortfall.message, cause)
    example = next(iter(sentences), None)
    for task in pending:
        if task in sentences or example is None or blocker.reason is not Reason.UNSCHEDULABLE:
            message = _join(sentences.get(task, ""), cause)
        else:
            message = _join(
                f'This pod fits, but pod "{example.pod.name}" does not:', sentences[example], cause
            )
        if message:
            pods[task] = Verdict(blocker.reason, message)
    summary = _join(sentences[example] if example else "", cause)
    return Explanation(Verdict(blocker.reason, summary) if summary else None, pods)


@dataclass(frozen=True, slots=True)
class _Shortfall:
    message: str
    sentences: dict[Task, str]


def _try_together(gang: Gang, pending: list[Task], placement: Placement) -> _Shortfall | None:
    """Place as much of the next batch as fits, whatever the quotas, to show what is left over."""
    batch = placement.tiers.grouping.batch(gang, pending)
    if len(batch) < 2:
        return None
    with placement.plan.attempt():
        full = set()
        for task in placement.largest_first(batch):
            if task.shape not in full and (node := placement.placer.best_node(task)) is not None:
                placement.plan.move(task, Status.PLACED, node)
            else:
                full.add(task.shape)
        if not full:
            return None
        left = sum(task.status is Status.PENDING for task in batch)
        sentences = _sentences([task for task in pending if task.status is Status.PENDING], placement)
    fit = len(batch) - left
    return _Shortfall(
        f"{left}/{len(batch)} tasks in gang unschedulable: "
        f"{len(batch)} must start together, and there is room for {fit or 'none'}.",
        sentences,
    )


def _sentences(tasks: list[Task], placement: Placement) -> dict[Task, str]:
    known: dict[Hashable, str | None] = {}
    sentences = {}
    for task in tasks:
        if (key := task.shape) not in known:
            known[key] = placement.placer.why_no_node(task)
        if sentence := known[key]:
            sentences[task] = sentence
    return sentences


def _join(first: str, *rest: str) -> str:
    parts = [part for part in (first, *rest) if part]
    # kube-scheduler ends one of its sentences without a full stop.
    return " ".join(f"{p}." if p is not parts[-1] and p[-1] not in ".:" else p for p in parts)
