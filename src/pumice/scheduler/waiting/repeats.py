"""Which periodic retries would only repeat themselves, so that a backlog of like Jobs costs one vote."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

from pumice.scheduler.holding.keeper import Keeper
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, same_but_for_usage
from pumice.scheduler.reports.explain import Verdict, explain
from pumice.scheduler.reports.reporter import Reporter
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.waiting.waitlist import Place, Waitlist


@dataclass
class Repeats:
    """Its answers hold for one step."""

    placement: Placement
    keeper: Keeper
    waitlist: Waitlist
    reporter: Reporter
    _known: dict[Hashable, bool] = field(default_factory=dict)

    def in_vain(self, gang: Gang, place: Place) -> bool:
        """Whether a cycle would refuse to admit it as before, and leave its place and its message alone."""
        if gang.admitted or gang.tasks or gang.reserved or not self._bids_decide:
            return False
        blocker, said = self.waitlist.blockers[gang], self.reporter.last_verdict(gang)
        if (known := self._known.get(case := (Bid.of(gang, {}), blocker, said))) is None:
            known = self._known[case] = self._same_answer(gang, blocker, said)
        return known and self.placement.tiers.gang_key(gang) == place.order

    @cached_property
    def _bids_decide(self) -> bool:
        """Reserved and held room is for particular gangs, and a cycle promises room anew."""
        state = self.placement.state
        if state.rooms.by_uid or self.keeper.holds or not self.keeper.line.empty:
            return False
        return self.placement.tiers.admits_by_bid and not any(q.promised for q in state.queues.values())

    def _same_answer(self, gang: Gang, blocker: Blocker, said: Verdict | None) -> bool:
        try:
            return self._same_vote(gang, blocker) and self._same_verdict(gang, said)
        except Exception:
            return False  # The cycle meets it again, and there it is logged and harms no other gang.

    def _same_vote(self, gang: Gang, old: Blocker) -> bool:
        if not (new := self.placement.tiers.refuse_admission(gang)):
            return False
        return same_but_for_usage(old.message, new.message) and replace(new, message=old.message) == old

    def _same_verdict(self, gang: Gang, old: Verdict | None) -> bool:
        if not old:
            return True  # Reports are off, or its first one is yet to come.
        new = explain(gang, self.waitlist.blockers.get(gang), self.placement).gang
        return new is not None and new.reason is old.reason and same_but_for_usage(old.message, new.message)
