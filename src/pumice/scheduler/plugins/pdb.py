from collections.abc import Hashable
from typing import Any

from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.meta import Key
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Status, Task


class Pdb(Plugin):
    """Evict no more than PodDisruptionBudgets allow.

    Their status lags, so pods that left since it was written count.
    """

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._members: dict[Key, tuple[PodDisruptionBudget, list[Task]]] = {}
        self._fallout: Fallout | None = None
        self._at_stake: dict[Hashable, list[tuple[PodDisruptionBudget, list[Task]]]] = {}
        """For pods that go down together: each budget that covers some of them, with those."""
        self._moves = state.moves
        self._vetoes: dict[Hashable, Veto | None] = {}

    def veto(self, victim: Task, claim: Claim) -> Veto | None:
        """Pods that go down together share one answer until a task moves, since a Job may have thousands."""
        if not self.state.budgets[victim.pod.namespace]:
            return None
        if claim.fallout is not self._fallout:
            self._fallout, self._at_stake, self._vetoes = claim.fallout, {}, {}
        if self._moves != self.state.moves:
            self._moves, self._vetoes = self.state.moves, {}
        if victim.status not in STARTED:
            return self._veto(victim, claim.fallout)
        if (unit := claim.fallout.unit(victim)) not in self._vetoes:
            self._vetoes[unit] = self._veto(victim, claim.fallout)
        return self._vetoes[unit]

    def _veto(self, victim: Task, fallout: Fallout) -> Veto | None:
        if (unit := fallout.unit(victim)) not in self._at_stake:
            self._at_stake[unit] = [
                (budget, covered)
                for budget in self.state.budgets[victim.pod.namespace].values()
                if (covered := [task for task in fallout.pods(victim) if budget.covers(task.pod)])
            ]
        for budget, covered in self._at_stake[unit]:
            falling = [task for task in covered if task is victim or task.status in STARTED]
            if falling and self._allowed(budget, falling, fallout) < len(falling):
                return Veto(f'PodDisruptionBudget "{budget.key}"')
        return None

    def _allowed(self, budget: PodDisruptionBudget, falling: list[Task], fallout: Fallout) -> int:
        members, status = self._members_of(budget, falling), budget.status
        doomed = _doomed(members, fallout).difference(falling)
        staying = [task for task in members if task.status in STARTED and task not in doomed]
        allowed = status.disruptions_allowed - (len(members) - len(staying))
        if not status.current_healthy:
            return allowed
        # A status that was written just before the last eviction showed is new, and wrong.
        healthy = sum(bool((ready := t.pod.condition("Ready")) and ready.status == "True") for t in staying)
        return min(allowed, healthy - status.desired_healthy)

    def _members_of(self, budget: PodDisruptionBudget, falling: list[Task]) -> list[Task]:
        """The pods that ran when this status was first consulted."""
        known, members = self._members.get(budget.key, (None, []))
        if known is not budget or not set(falling).issubset(members):
            current = self.state.store[PodDisruptionBudget]
            self._members = {key: entry for key, entry in self._members.items() if key in current}
            running = (
                task
                for task in self.state.tasks.values()
                if budget.covers(pod := task.pod) and not (pod.terminating or pod.finished)
                if pod.spec.node_name or task.status in STARTED
            )
            members = list(dict.fromkeys([*(members if known is budget else ()), *running]))
            self._members[budget.key] = budget, members
        return members


def _doomed(members: list[Task], fallout: Fallout) -> set[Task]:
    """Those that go down with a pod that is leaving, or that the search has taken off its node."""
    gangs = {task.gang for task in members if task.gang}
    taken = (
        t for gang in gangs for t in gang.having(Status.RELEASING, Status.PENDING) if t.pod.spec.node_name
    )
    return {peer for task in {fallout.unit(t): t for t in taken}.values() for peer in fallout.pods(task)}
