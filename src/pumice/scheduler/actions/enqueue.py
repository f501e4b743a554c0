"""Admit gangs, so that their controllers create pods only for work that has a chance."""

from pumice.scheduler.action import Action, Cycle
from pumice.scheduler.reservations.charges import note_reserved
from pumice.scheduler.state.gangs import Gang


class Enqueue(Action):
    """Admit PodGroups by the plugins' vote on their `minResources`. It always runs first."""

    def run(self, cycle: Cycle) -> None:
        placement = cycle.placement

        def turn(gang: Gang) -> Gang | None:
            # As written, since it may hold nothing but a ResourceQuota's own keys.
            asks = gang.group and gang.group.spec.min_resources
            if asks:
                note_reserved(gang, placement.state)
            if asks and (blocker := cycle.keeper.refuse_admission(gang, cycle.now)):
                cycle.blockers[gang] = blocker
            else:
                placement.state.admit(gang)
                for plugin in placement.tiers.hearers:
                    plugin.admitted(gang)
            return cycle.call_follower(gang)

        waiting = (gang for gang in cycle.gangs if not gang.admitted and gang not in cycle.blockers)
        cycle.take_turns(waiting, turn, admitting=True)
