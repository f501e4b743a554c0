import math
from functools import lru_cache
from typing import Any

from pumice.api.quantity import Resources, add
from pumice.api.volcano.queue_checks import hierarchy_of
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.plugins.drf import TOLERANCE, Drf
from pumice.scheduler.protocols import Vote
from pumice.scheduler.state.gangs import QueueState, dominant_share
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task

Branch = tuple[str, ...]
"""The names from below root down to a point of the tree."""


class HierarchicalDrf(Drf):
    """`drf` with `enableHierarchy`: queues are compared by share over weight, where their paths part."""

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._epoch = -1
        self._members: dict[Branch, list[QueueState]] = {}
        self._weights: dict[Branch, float] = {}

    def queue_key(self, queue: QueueState, admitting: bool) -> tuple[tuple[float, Branch], ...]:
        return tuple((self._share(branch, {}, admitting), branch) for branch in _branches(queue))

    def may_reclaim(self, claim: Claim) -> bool:
        return True  # It depends on the other queue.

    def borrower_key(self, queue: QueueState, claim: Claim) -> float | None:
        lead = self._lead(queue, {}, claim)
        return -lead if lead > TOLERANCE else None

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim.rule is not Rule.RECLAIM or not victim.gang:
            return None
        loss = {name: -amount for name, amount in victim.shape.request.items()}
        fair = self._lead(victim.gang.queue, loss, claim) >= -TOLERANCE
        return None if fair else Veto("their queue's share of the hierarchy (drf)")

    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        return Vote.PERMIT if claim.rule is Rule.RECLAIM else super().judge_victim(victim, claim)

    def _lead(self, queue: QueueState, change: Resources, claim: Claim) -> float:
        """How far the queue's side, so changed, would be ahead of the claimant's once that has its claim."""
        add(gain := dict(claim.after), claim.gang.allocated, -1)
        for theirs, ours in zip(_branches(queue), _branches(claim.gang.queue), strict=False):
            if theirs != ours:
                return self._share(theirs, change) - self._share(ours, gain)
        return -math.inf

    def _share(self, branch: Branch, change: Resources, admitting: bool = False) -> float:
        self._refresh()
        used, claimed, total = dict(change), Resources(), self.state.nodes.total
        for queue in self._members.get(branch, ()):
            add(used, queue.allocated)
            if admitting:  # A Job has no pods until it is admitted.
                add(claimed, self.state.claims.of(queue))
        return max(dominant_share(used, total), dominant_share(claimed, total)) / self._weights.get(branch, 1)

    def _refresh(self) -> None:
        if self._epoch != self.state.shares_epoch:
            self._epoch, self._members, self._weights = self.state.shares_epoch, {}, {}
            # Of queues that disagree about a branch's weight, the first by name decides.
            for _, queue in sorted(self.state.queues.items()):
                for branch, weight in _branches(queue).items():
                    self._members.setdefault(branch, []).append(queue)
                    self._weights.setdefault(branch, weight)


def _branches(queue: QueueState) -> dict[Branch, float]:
    """From the top down, with their weights."""
    return _parse(queue.name, queue.weight, *(hierarchy_of(queue.object) if queue.object else ("", "")))


@lru_cache(maxsize=4096)
def _parse(name: str, weight: int, path: str, weights: str) -> dict[Branch, float]:
    names = path.split("/")[1:]
    try:
        levels = [float(text) for text in weights.split("/")[1:]]
    except ValueError:
        levels = []
    # The Queue controller reports annotations that are malformed.
    if not names or len(levels) != len(names) or not all(0 < level < math.inf for level in levels):
        names, levels = [name], [weight]
    # Queues that give the same path share it equally. No annotation can spell this last name.
    names, levels = [*names, f"/{name}"], [*levels, 1]
    return {tuple(names[: depth + 1]): level for depth, level in enumerate(levels)}
