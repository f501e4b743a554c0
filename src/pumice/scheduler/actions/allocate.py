"""Place pending pods: first each gang's minimum, together, then its other pods one at a turn."""

from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from operator import attrgetter

from msgspec import field

from pumice.scheduler.action import Action, Cycle
from pumice.scheduler.placing.placement import Miss
from pumice.scheduler.protocols import Arguments
from pumice.scheduler.reasons import AWAITING_ROOM, AWAITING_VICTIMS, Blocker
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status, Task

_BEST_EFFORT = attrgetter("shape.best_effort")


class PlacingArguments(Arguments, frozen=True):
    error_cache: bool = field(default=True, name="predicateErrorCacheEnable")
    """No effect: answers are shared by shape, which is always exact."""


class Allocate(Action):
    """Give the best gang of the best queue turn after turn: first its whole minimum, then one pod each."""

    arguments_type = PlacingArguments
    best_effort = False
    """Whether this action is for pods that request nothing."""

    def run(self, cycle: Cycle) -> None:
        grouping = cycle.placement.tiers.grouping
        lines: dict[Gang, deque[Task]] = {}
        misses: dict[Gang, set[Hashable]] = {}
        gangs = [gang for gang in cycle.gangs if self._has_work(cycle, gang)]
        if not gangs:
            return

        def turn(gang: Gang) -> Gang | None:
            if gang not in lines:
                lines[gang] = deque(cycle.placement.pending(gang))
            if self._turn(cycle, gang, lines[gang], misses.setdefault(gang, set())):
                return gang
            return None if gang.count(Status.PENDING) else cycle.call_follower(gang)

        # A gang that is short of its minimum wastes what it has, so it goes before all others.
        short = {gang: None for gang in gangs if gang.started and not grouping.ready(gang)}
        for gang in sorted(short, key=cycle.placement.tiers.gang_key):
            if turn(gang):
                del short[gang]
        cycle.take_turns((gang for gang in gangs if gang not in short), turn)

    def _has_work(self, cycle: Cycle, gang: Gang) -> bool:
        pending = gang.tasks.get(Status.PENDING, ())
        if not gang.admitted or self.best_effort not in map(_BEST_EFFORT, pending):
            return False
        if blocker := cycle.placement.tiers.grouping.too_few(gang):
            cycle.blockers[gang] = blocker
        return not blocker and Status.PIPELINED not in gang.tasks

    def _turn(self, cycle: Cycle, gang: Gang, line: deque[Task], missed: set[Hashable]) -> bool:
        placement = cycle.placement
        ready = placement.tiers.grouping.ready(gang)
        while line and ready and not self._worth_a_try(cycle, line[0], missed):
            line.popleft()
        if not line or (not ready and gang in cycle.blockers):
            return False
        with placement.plan.attempt() as attempt:
            placement.release(gang)
            outcome = placement.place(gang, line)
            if isinstance(outcome, Miss):
                outcome = cycle.keeper.place(gang, line, outcome, cycle.now)
            else:
                for task in outcome:
                    task.notes = None  # It may have been backfilled before, and then not bound.
            if not isinstance(outcome, Miss):
                attempt.keep()
                cycle.placed += outcome
                cycle.budget -= len(outcome)
                return gang.count(Status.PENDING) > 0
            # A promise lasts for one cycle, so a hold is not given up for it.
            lacks_room = not outcome.blocker.message and not gang.hold
            if not ready and lacks_room and placement.state.releasing and placement.pipeline(gang, line):
                attempt.keep()
                cycle.blockers[gang] = AWAITING_ROOM
                return False
        if not (blocker := cycle.keeper.missed(gang, outcome.blocker, cycle.now)):
            cycle.blockers[gang] = AWAITING_VICTIMS
            return False
        self._block(cycle, gang, blocker)
        if ready:
            missed.add(placement.likeness(line.popleft()))
        return ready

    def _worth_a_try(self, cycle: Cycle, task: Task, missed: set[Hashable]) -> bool:
        if task.status is not Status.PENDING or task.shape.best_effort != self.best_effort:
            return False
        short = cycle.placement.tiers.grouping.short_sub_group(task)
        if short and (not short.usable or short in missed):
            return False
        if missed and cycle.placement.likeness(task) in missed:
            missed.add(short or cycle.placement.kind(task))  # So that its other members need not be compared.
            return False
        return True

    def _block(self, cycle: Cycle, gang: Gang, blocker: Blocker) -> None:
        if earlier := cycle.blockers.get(gang):
            # What nodes lack is counted for each pod anyway, so keep the blocker that says more.
            arrivals_help = earlier.arrivals_help or blocker.arrivals_help
            blocker = replace(
                earlier if earlier.message else blocker, until=None, arrivals_help=arrivals_help
            )
        elif gang.count(Status.VACANT):
            # The condition would take the room that is kept for this gang to be another's.
            blocker = replace(blocker, until=None)
        cycle.blockers[gang] = blocker


class Backfill(Allocate):
    """Place pods that request nothing. No queue limit applies to them."""

    best_effort = True
