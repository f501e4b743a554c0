from pumice.api import keys
from pumice.scheduler.eviction.terms import NO_LOWER_PRIORITY, Claim, Rule, Veto
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task


class Priority(Plugin):
    """Higher priorities go first, among gangs and among the pods of one."""

    def gang_key(self, gang: Gang) -> int:
        return -gang.priority

    def task_key(self, task: Task) -> int:
        return -task_priority(task)

    def starving(self, gang: Gang) -> bool:
        return gang.count(Status.PENDING) > 0

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        if claim.rule is not Rule.PREEMPT:
            return None
        # Equal gangs are left to the tiers. Equal pods of one gang would only trade places.
        lead = _lead(claim, victim)
        return NO_LOWER_PRIORITY if lead < 0 or (lead == 0 and victim.gang is claim.gang) else None

    def judge_victim(self, victim: Task, claim: Claim) -> Vote | Veto:
        if claim.rule is Rule.RECLAIM:
            return Vote.ABSTAIN
        return Vote.PERMIT if _lead(claim, victim) > 0 else NO_LOWER_PRIORITY


def _lead(claim: Claim, victim: Task) -> int:
    if victim.gang and victim.gang is not claim.gang:
        return claim.gang.priority - victim.gang.priority
    return min(map(task_priority, claim.batch)) - task_priority(victim)


def task_priority(task: Task) -> int:
    text = task.pod.annotations.get(keys.TASK_PRIORITY, "")
    if text and text.removeprefix("-").isdecimal() and len(text) <= 11:
        return int(text)
    return 1 if task.pod.spec.priority is None else task.pod.spec.priority
