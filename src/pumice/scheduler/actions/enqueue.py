"""Admit gangs, so that their controllers create pods only for work that has a chance."""

from pumice.scheduler.cycle import Action, Cycle
from pumice.scheduler.state.gangs import Gang


class Enqueue(Action):
    def run(self, cycle: Cycle) -> None:
        placement = cycle.placement

        def turn(gang: Gang) -> bool:
            if gang.min_resources and (blocker := placement.tiers.refuse_admission(gang)):
                cycle.blockers[gang] = blocker
            else:
                placement.state.admit(gang)
                for plugin in placement.tiers.hearers:
                    plugin.admitted(gang)
            return False

        waiting = (gang for gang in cycle.gangs if not gang.admitted and gang not in cycle.blockers)
        cycle.take_turns(waiting, turn, admitting=True)
