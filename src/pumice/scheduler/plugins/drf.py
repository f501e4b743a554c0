from pumice.api.quantity import add
from pumice.scheduler.eviction.terms import Claim, Rule, Veto
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.state.gangs import Gang, dominant_share
from pumice.scheduler.state.tasks import Task

TOLERANCE = 1e-6


class Drf(Plugin):
    """Dominant resource fairness: the gang with the smallest share of the cluster goes first."""

    def gang_key(self, gang: Gang) -> float:
        return dominant_share(gang.allocated, self.state.nodes.total)

    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        if claim.rule is Rule.RECLAIM or not victim.gang or victim.gang is claim.gang:
            return Vote.ABSTAIN
        left, total = dict(victim.gang.allocated), self.state.nodes.total
        add(left, victim.shape.request, -1)
        fair = dominant_share(claim.after, total) <= dominant_share(left, total) + TOLERANCE
        return Vote.PERMIT if fair else Veto("their gang's smaller share (drf)")
