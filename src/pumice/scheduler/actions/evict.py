"""Make room for starving gangs by evicting others: within a queue, or from queues that have borrowed."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Annotated, ClassVar

from msgspec import Meta, field

from pumice.api.quantity import add
from pumice.runtime.timers import earliest
from pumice.scheduler.actions.allocate import PlacingArguments
from pumice.scheduler.cycle import Action, Cycle
from pumice.scheduler.eviction.candidates import Ranking
from pumice.scheduler.eviction.evictor import Evictor
from pumice.scheduler.eviction.planner import Planner, Victim
from pumice.scheduler.eviction.rules import IN_TURN
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.holds import AWAITING_VICTIMS
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.tasks import Status

Count = Annotated[int, Meta(ge=0)]
_COST_OF_A_PLAN = 20
"""In placements."""


class PreemptArguments(PlacingArguments, frozen=True):
    """These have no effect: every node is considered, and the cheapest victims are always taken."""

    topology_aware: bool = field(default=False, name="enableTopologyAwarePreemption")
    workers: Count = field(default=16, name="topologyAwarePreemptWorkerNum")
    percentage: Count = field(default=10, name="minCandidateNodesPercentage")
    least: Count = field(default=1, name="minCandidateNodesAbsolute")
    most: Count = field(default=100, name="maxCandidateNodesAbsolute")


class GangArguments(PlacingArguments, frozen=True):
    may_break_gangs: bool = field(default=True, name="allowWholeBundle")
    domains: Count = field(default=8, name="maxDomains")


class Evict(Action):
    name: ClassVar[str]
    rule: ClassVar[Rule]
    by_gang = False

    @property
    def _may_break_gangs(self) -> bool:
        return not isinstance(self.arguments, GangArguments) or self.arguments.may_break_gangs

    def run(self, cycle: Cycle) -> None:
        self._ranking = Ranking(cycle.placement)
        self._misses: dict[Hashable, Blocker] = {}

        def turn(gang: Gang) -> bool:
            self._turn(cycle, gang)
            return False

        cycle.take_turns((gang for gang in cycle.gangs if self._may_claim(cycle, gang)), turn)

    def _may_claim(self, cycle: Cycle, gang: Gang) -> bool:
        blocker = cycle.blockers.get(gang)
        return (
            gang.admitted
            and blocker is not None
            and blocker.reason in (Reason.UNSCHEDULABLE, Reason.QUOTA)
            and not gang.count(Status.PIPELINED, Status.PLACED)
            and not any(victim.status is Status.RELEASING for victim in gang.victims)
        )

    def _turn(self, cycle: Cycle, gang: Gang) -> None:
        placement, tiers = cycle.placement, cycle.placement.tiers
        if (setback := gang.setback) and cycle.now < (setback.retry_at or 0):
            cycle.blockers[gang] = _joined(cycle.blockers[gang], setback)
            return
        victims: list[Victim] = []
        won = None
        with placement.plan.attempt() as attempt:
            placement.release(gang)
            while tiers.starving(gang) and (batch := tiers.grouping.batch(gang, placement.pending(gang))):
                if any(task.pod.spec.preemption_policy == "Never" for task in batch):
                    break
                request = total_request(batch)
                add(after := dict(gang.allocated), request)
                claim = Claim(
                    gang, batch, request, after, self.rule, cycle.now, self.by_gang, self._may_break_gangs
                )
                if isinstance(outcome := self._plan(cycle, claim), Blocker):
                    cycle.blockers[gang] = _joined(cycle.blockers[gang], outcome)
                    break
                victims += outcome
                won = won or claim
            if won:
                attempt.keep()
        if won:
            self._misses.clear()
            placement.state.holders[gang] = None
            cycle.blockers[gang] = AWAITING_VICTIMS
            if victims:
                Evictor(placement, won, victims, self.name).start()

    def _plan(self, cycle: Cycle, claim: Claim) -> list[Victim] | Blocker:
        """A blocker here is only what the attempt adds to the gang's own."""
        gang, tiers = claim.gang, cycle.placement.tiers
        # Gangs that have nothing yet and ask for the same fail alike.
        shapes = frozenset(Counter(map(cycle.placement.kind, claim.batch)).items())
        kind = (gang.queue, gang.priority, shapes) if not gang.allocated else gang
        if kind in self._misses:
            return self._misses[kind]
        if claim.rule is Rule.RECLAIM and not tiers.may_reclaim(claim):
            return Blocker(Reason.UNSCHEDULABLE, until=cycle.blockers[gang].until)
        cycle.budget -= _COST_OF_A_PLAN
        planner = Planner(cycle.placement, claim, self._ranking)
        if (victims := planner.run()) is not None:
            return victims
        message = ""
        if protections := sorted(planner.obstacles.protections):
            message = f"It cannot {self.rule}: pods are protected by {'; by '.join(protections)}."
        elif planner.found_candidates:
            message = f"It cannot {self.rule}: evicting all that it may would not make room."
        # With some victims at hand, less free room than the gang needs may be enough.
        until = None if planner.found_candidates else cycle.blockers[gang].until
        miss = Blocker(Reason.UNSCHEDULABLE, message, until, retry_at=planner.obstacles.lapse)
        if IN_TURN.protection not in protections:
            self._misses[kind] = miss
        return miss


def _joined(blocker: Blocker, addition: Blocker) -> Blocker:
    return replace(
        blocker,
        message=" ".join(filter(None, (blocker.message, addition.message))),
        until=addition.until and blocker.until,
        retry_at=earliest(blocker.retry_at, addition.retry_at),
    )


class Preempt(Evict):
    name, rule, arguments_type = "preempt", Rule.PREEMPT, PreemptArguments


class Reclaim(Evict):
    name, rule, arguments_type = "reclaim", Rule.RECLAIM, PlacingArguments


class GangPreempt(Evict):
    name, rule, arguments_type, by_gang = "gangpreempt", Rule.PREEMPT, GangArguments, True


class GangReclaim(Evict):
    name, rule, arguments_type, by_gang = "gangreclaim", Rule.RECLAIM, GangArguments, True
