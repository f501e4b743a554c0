"""The scheduling cycle, from the gangs that are awake to the binds. Start at `Cycler.run`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pumice.scheduler.action import Action, Cycle
from pumice.scheduler.binding.binder import Binder
from pumice.scheduler.binding.clearance import Clearance
from pumice.scheduler.eviction.nominations import review_nominations
from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.intake.news import News
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.waiting.eligibility import gang_obstacle, queue_obstacle, too_big
from pumice.scheduler.waiting.gate import QueueGate
from pumice.scheduler.waiting.outcomes import Outcomes
from pumice.scheduler.waiting.quarantine import Quarantine
from pumice.scheduler.waiting.stranded import review_stranded
from pumice.scheduler.waiting.waitlist import Waitlist

Stopwatch = Callable[[str], AbstractContextManager[object]]
_PLACEMENTS_PER_CYCLE = 200


@dataclass(frozen=True, slots=True)
class Cycler:
    """Runs the cycles of one configuration. What they change for other gangs is added to `news`."""

    actions: Sequence[tuple[str, Action]]
    placement: Placement
    keeper: Keeper
    waitlist: Waitlist
    quarantine: Quarantine
    gate: QueueGate
    clearance: Clearance
    binder: Binder
    outcomes: Outcomes
    news: News
    timed: Stopwatch

    def run(self, gangs: list[Gang], now: float) -> None:
        """One cycle. `gangs` grows by those that are woken on the way."""
        budget = max(_PLACEMENTS_PER_CYCLE, len(gangs))
        cycle = Cycle(self.placement, self.keeper, self.waitlist, now, gangs, [], budget)

        # 1. Rule out the gangs that cannot start, whatever room there is.
        self._screen(cycle)

        # 2. Room that was made or is held for a gang is settled before any other has a turn.
        self.news.freed |= review_nominations(cycle)
        self.keeper.prepare(cycle.gangs, now)

        # 3. Admit, place and evict: the configured actions search, and the plugins judge.
        self._act(cycle)

        # 4. Let gated pods through if their queue has room.
        self.gate.run(cycle)

        # 5. Bind what was placed, once plugins that ask outside have cleared it.
        self._bind(cycle)

        # 6. Park the gangs that still wait, and have them told why.
        self.outcomes.conclude(cycle)
        self.news.everything |= self.keeper.review(now)

    def run_awake(self, now: float) -> None:
        """A cycle for the gangs that are awake. If it raises, it is run again without the one at fault."""
        with self.outcomes.promising_afresh(self.placement):
            for pause in self.placement.state.pauses:
                pause.apply(self.waitlist)
            for gang in list(filter(self.clearance.awaits_answer, self.waitlist.awake)):
                self.outcomes.set_aside(gang, now)
            for gang, blocker in self.quarantine.run(self.run, now).items():
                self.outcomes.failed(gang, blocker, now)

    def _screen(self, cycle: Cycle) -> None:
        state = self.placement.state
        for gang in cycle.awake:
            # Admission is recorded where the gang's owner can write, so what it claims is checked again.
            if (overclaims := gang.admitted and too_big(gang, state)) != gang.overclaims:
                gang.overclaims = overclaims
                state.claims.stale[gang] = None
                self.news.freed = True
            obstacle = gang_obstacle(gang) or queue_obstacle(gang, state)
            if obstacle := obstacle or self.binder.backing_off(gang, cycle.now):
                cycle.blockers[gang] = obstacle
                continue
            cycle.gangs.append(gang)
            if not gang.admitted and (gang.whole or gang.reserves or "enqueue" not in state.actions):
                state.admit(gang)
        self.news.freed |= review_stranded(cycle, [gang for gang in cycle.awake if gang.stranded])

    def _act(self, cycle: Cycle) -> None:
        for name, action in self.actions:
            self.placement.state.shares_epoch += 1  # Shares also depend on which gangs may start.
            with self.timed(name):
                action.run(cycle)
        self.news.freed |= review_stranded(cycle, [gang for gang in cycle.blockers if gang.admitted])

    def _bind(self, cycle: Cycle) -> None:
        placed: dict[Gang, list[Task]] = {}
        for task in cycle.placed:
            assert task.gang
            placed.setdefault(task.gang, []).append(task)
        for gang, tasks in placed.items():
            self.clearance.bind(gang, tasks, self.placement)
        self.news.arrived |= bool(placed)
