"""Make room for starving gangs by evicting others: within a queue, or from queues that have borrowed."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

from msgspec import Meta, field

from pumice.api.quantity import add
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PriorityClass
from pumice.runtime.timers import earliest
from pumice.scheduler.action import Action, Cycle
from pumice.scheduler.actions.allocate import PlacingArguments
from pumice.scheduler.eviction.borrowing import BorrowingChanges, Either, Entitled
from pumice.scheduler.eviction.candidates import Ranking
from pumice.scheduler.eviction.evictor import Evictor
from pumice.scheduler.eviction.fallout import Fallout
from pumice.scheduler.eviction.planner import plan_in_a_domain
from pumice.scheduler.eviction.rules import IN_TURN
from pumice.scheduler.eviction.terms import Claim, Rule
from pumice.scheduler.eviction.victims import Victim, spare_across_batches
from pumice.scheduler.reasons import AWAITING_ROOM, AWAITING_VICTIMS, Blocker, Reason
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.tasks import Status, Task

Count = Annotated[int, Meta(ge=0)]
_COST_OF_A_PLAN = 20
"""In placements."""


class PreemptArguments(PlacingArguments, frozen=True):
    """Every node is considered, and the cheapest victims are always taken."""

    topology_aware: bool = field(default=False, name="enableTopologyAwarePreemption")
    """No effect: pod affinity and spread always count."""
    workers: Count = field(default=16, name="topologyAwarePreemptWorkerNum")
    """No effect."""
    percentage: Count = field(default=10, name="minCandidateNodesPercentage")
    """No effect: every node is considered."""
    least: Count = field(default=1, name="minCandidateNodesAbsolute")
    """No effect, likewise."""
    most: Count = field(default=100, name="maxCandidateNodesAbsolute")
    """No effect, likewise."""


class GangArguments(PlacingArguments, frozen=True):
    may_break_gangs: bool = field(default=True, name="allowWholeBundle")
    """Whether pods of a gang's minimum may be taken, or only its surplus."""
    domains: Count = field(default=8, name="maxDomains")
    """No effect: see `hypernode.gradient.evict.max-hypernodes`."""


class Evict(Action):
    name: ClassVar[str]
    rule: ClassVar[Rule]
    by_gang = False

    def run(self, cycle: Cycle) -> None:
        self._ranking = Ranking(cycle.placement)
        self._fallout = Fallout(cycle.placement.state.store[Job])
        self._misses: dict[Hashable, Blocker] = {}
        self._promised = [gang for gang, blocker in cycle.blockers.items() if blocker is AWAITING_ROOM]
        claimants = (gang for gang in cycle.gangs if self._may_claim(cycle, gang))
        cycle.take_turns(claimants, partial(self._turn, cycle))

    def _may_claim(self, cycle: Cycle, gang: Gang) -> bool:
        blocker = cycle.blockers.get(gang)
        return (
            gang.admitted
            and not gang.reserves
            and blocker is not None
            and blocker is not AWAITING_ROOM
            and gang not in cycle.placement.state.asking
            and blocker.reason in (Reason.UNSCHEDULABLE, Reason.QUOTA)
            and not gang.count(Status.PIPELINED)
        )

    def _turn(self, cycle: Cycle, gang: Gang) -> None:
        placement, tiers = cycle.placement, cycle.placement.tiers
        if (setback := gang.setback) and cycle.now < (setback.retry_at or 0):
            cycle.blockers[gang] = _joined(cycle.blockers[gang], setback)
            return
        if self._never_preempts(cycle, gang):
            return
        if any(victim.status is Status.RELEASING for victim in gang.victims):
            cycle.blockers[gang] = replace(cycle.blockers[gang], until=None)
            return
        if gang.count(Status.PLACED, Status.BINDING):
            # What it has just been given may yet be refused.
            if tiers.starving(gang):
                cycle.blockers[gang] = replace(cycle.blockers[gang], retry_at=cycle.now + 1)
            return
        victims: list[Victim] = []
        claims: list[Claim] = []
        tally = placement.state.tally
        with placement.plan.attempt() as attempt:
            placement.release(gang)
            cycle.keeper.lift_below(gang)
            outranked = self._outrank(cycle, gang)
            while tiers.starving(gang) and (batch := tiers.grouping.batch(gang, placement.pending(gang))):
                if any(task.pod.spec.preemption_policy == "Never" for task in batch):
                    break
                claim = self._claim(gang, batch, cycle.now)
                tally.preemption_attempts += self.rule is Rule.PREEMPT
                if isinstance(outcome := self._plan(cycle, claim), Blocker):
                    cycle.blockers[gang] = _joined(cycle.blockers[gang], outcome)
                    break
                victims += outcome
                claims.append(claim)
            if not claims:
                return
            if len(claims) > 1:
                victims = spare_across_batches(placement, gang, victims)
            attempt.keep()
        self._misses.clear()
        placement.state.nominees[gang] = None
        placement.state.woken |= dict.fromkeys(outranked)
        cycle.blockers[gang] = AWAITING_VICTIMS
        if victims:
            tally.transactions[self.name] += 1
            if self.rule is Rule.PREEMPT:
                tally.preemption_victims = len(victims)
            Evictor(placement, claims[0], victims, self.name).start()
        else:
            cycle.blockers[gang] = replace(AWAITING_VICTIMS, retry_at=cycle.now + 1)

    def _claim(self, gang: Gang, batch: list[Task], now: float) -> Claim:
        request = total_request(batch)
        add(after := dict(gang.allocated), request)
        may_break_gangs = not isinstance(self.arguments, GangArguments) or self.arguments.may_break_gangs
        return Claim(
            gang, batch, request, after, self.rule, now, self._fallout, self.by_gang, may_break_gangs
        )

    def _never_preempts(self, cycle: Cycle, gang: Gang) -> bool:
        name = gang.group.spec.priority_class_name if gang.group else ""
        found = cycle.placement.state.store[PriorityClass].get(name)
        return found is not None and found.preemption_policy == "Never"

    def _outrank(self, cycle: Cycle, gang: Gang) -> list[Gang]:
        """Room that is only promised to a lesser gang costs no victim."""
        lesser = [o for o in self._promised if o.queue is gang.queue and o.priority < gang.priority]
        for other in lesser:
            cycle.placement.release(other)
        return lesser

    def _plan(self, cycle: Cycle, claim: Claim) -> list[Victim] | Blocker:
        """A blocker here is only what the attempt adds to the gang's own."""
        gang, tiers = claim.gang, cycle.placement.tiers
        # Gangs that have nothing yet and ask for the same fail alike.
        shapes = frozenset(Counter(map(cycle.placement.kind, claim.batch)).items())
        kind = (gang.queue, gang.priority, shapes) if not (gang.allocated or gang.spared) else gang
        if kind in self._misses:
            return self._misses[kind]
        if claim.rule is Rule.RECLAIM and not tiers.may_reclaim(claim):
            return Blocker(Reason.UNSCHEDULABLE, until=Entitled(tiers, claim, kind))
        cycle.budget -= _COST_OF_A_PLAN
        planner, victims = plan_in_a_domain(cycle.placement, claim, self._ranking)
        if victims is not None:
            return victims
        message = ""
        if protections := planner.protections():
            message = f"It cannot {self.rule}: pods are protected by {'; by '.join(protections)}."
        elif planner.found_candidates:
            message = f"It cannot {self.rule}: evicting all that it may would not make room."
        # With some victims at hand, less free room than the gang needs may be enough.
        until = None if planner.found_candidates else cycle.blockers[gang].until
        miss = Blocker(Reason.UNSCHEDULABLE, message, until, retry_at=planner.obstacles.lapse)
        if until and claim.rule is Rule.RECLAIM:
            miss = replace(miss, until=BorrowingChanges(cycle.placement, claim), arrivals_help=True)
        if IN_TURN.protection not in planner.obstacles.protected:
            self._misses[kind] = miss
        return miss


def _joined(blocker: Blocker, addition: Blocker) -> Blocker:
    said, until = blocker.no_eviction, addition.until and blocker.until
    if until and isinstance(addition.until, BorrowingChanges | Entitled):
        until = Either(until, addition.until)
    return replace(
        blocker,
        no_eviction=said if addition.message in said else f"{said} {addition.message}".lstrip(),
        until=until,
        arrivals_help=blocker.arrivals_help or bool(until and addition.arrivals_help),
        retry_at=earliest(blocker.retry_at, addition.retry_at),
    )


class Preempt(Evict):
    """Evict pods of the same queue for a gang that found no room, by the plugins' vote."""

    name, rule, arguments_type = "preempt", Rule.PREEMPT, PreemptArguments


class Reclaim(Evict):
    """Evict pods of queues that have borrowed for a gang that found no room, by the plugins' vote."""

    name, rule, arguments_type = "reclaim", Rule.RECLAIM, PlacingArguments


class GangPreempt(Evict):
    """As `preempt`, but with no vote, so it can break a gang of lower priority."""

    name, rule, arguments_type, by_gang = "gangpreempt", Rule.PREEMPT, GangArguments, True


class GangReclaim(Evict):
    """As `reclaim`, but with no vote, so it can break a gang of a queue that has borrowed."""

    name, rule, arguments_type, by_gang = "gangreclaim", Rule.RECLAIM, GangArguments, True
