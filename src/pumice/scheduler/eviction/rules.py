"""Whether a pod may be evicted for a claim: no protection vetoes it, and some tier agrees to it."""

from typing import Any

from pumice.api import keys
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.volcano.batch import Job
from pumice.api.volcano.preemptable import preemptable
from pumice.runtime.store import Change
from pumice.scheduler.eviction.terms import GANG_MINIMUM, NO_LOWER_PRIORITY, Claim, Rule, Veto
from pumice.scheduler.protocols import Vote
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.tiers import Tiers

_PROTECTING = (
    keys.PREEMPTABLE,
    keys.COOLDOWN_TIME,
    keys.MAX_COOLDOWN_TIMES,
    keys.JDB_MIN_AVAILABLE,
    keys.JDB_MAX_UNAVAILABLE,
)
EXEMPT = Veto(f'{keys.PREEMPTABLE}: "false"')
IN_TURN = Veto("having evicted this gang before", whole_gang=True)
_NO_JUDGE = Veto("the configuration, in which no plugin picks victims for this action", whole_gang=True)


class Rules:
    """Answers hold for the state as it is, with the victims so far taken off it."""

    def __init__(self, tiers: Tiers, claim: Claim) -> None:
        self._tiers = tiers
        self._claim = claim

    def refusal(self, victim: Task) -> Veto | None:
        claim, gang = self._claim, victim.gang
        assert gang
        if (veto := claim.gang.spared.get(victim)) and claim.now < (veto.until or 0):
            return veto
        if claim.gang.key in gang.displaced:
            return IN_TURN
        if not claim.may_break_gangs and not self._tiers.grouping.can_spare(victim):
            return GANG_MINIMUM
        return self._judgement(victim) or protection(victim, self._tiers, claim)

    def _judgement(self, victim: Task) -> Veto | None:
        """Within a tier all must agree. A tier that refuses leaves the matter to the next."""
        claim = self._claim
        if claim.by_gang:
            lower = victim.gang is not None and victim.gang.priority < claim.gang.priority
            return None if lower or claim.rule is Rule.RECLAIM else NO_LOWER_PRIORITY
        refusal = None
        for tier in self._tiers.judges[claim.rule]:
            votes = [judge.judge_victim(victim, claim) for judge in tier]
            against = next((vote for vote in votes if isinstance(vote, Veto)), None)
            if not against and Vote.PERMIT in votes:
                return None
            refusal = refusal or against
        return Veto(refusal.protection, whole_gang=True) if refusal else _NO_JUDGE


def protection(victim: Task, tiers: Tiers, claim: Claim) -> Veto | None:
    """No tier can overrule these."""
    if claim.fallout.hits(victim, exempt):
        return EXEMPT
    for plugin in tiers.vetoes[claim.rule]:
        if veto := plugin.veto(victim, claim):
            return veto
    return None


def exempt(task: Task) -> bool:
    return not preemptable(task.pod, task.gang.group if task.gang else None)


def lifts_a_protection(change: Change[Any]) -> bool:
    """Whether someone may now be evicted who could not be before."""
    old, new = change.old, change.new
    if isinstance(old, PodDisruptionBudget):
        return (
            not new
            or old.spec != new.spec
            or (old.status != new.status and new.status.disruptions_allowed > 0)
        )
    if isinstance(old, Job) and new and keys.EVICTION_COUNTS in old.annotations and old.spec != new.spec:
        return True  # Its policies say which counts an eviction raises.
    if not (old and new) or (old.annotations == new.annotations and old.labels == new.labels):
        return False
    reset = keys.EVICTION_COUNTS in old.annotations and not new.annotations.get(keys.EVICTION_COUNTS)
    return reset or any(
        (old.annotations.get(key), old.labels.get(key)) != (new.annotations.get(key), new.labels.get(key))
        for key in _PROTECTING
    )
