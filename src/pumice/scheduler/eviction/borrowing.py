"""What makes a reclaim worth another try, even though the gang still has no room."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from pumice.scheduler.eviction.terms import Claim
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Condition
from pumice.scheduler.tiers import Tiers


@dataclass(frozen=True, slots=True)
class Entitled:
    """The condition that the claim is within what its queue deserves."""

    tiers: Tiers = field(compare=False)
    claim: Claim = field(compare=False)
    likeness: Hashable

    def met(self) -> bool:
        return not self.claim.gang.queue.object or self.tiers.may_reclaim(self.claim)


class BorrowingChanges:
    """The condition that some queue stands otherwise towards the claim than when it found no victim."""

    def __init__(self, placement: Placement, claim: Claim) -> None:
        self._placement, self._claim = placement, claim
        self._then = self._standing()

    def met(self) -> bool:
        return self._standing() != self._then

    def _standing(self) -> object:
        ours, queues = self._claim.gang.queue, self._placement.state.queues.values()
        others = [queue for queue in queues if queue is not ours and queue.allocated and queue.object]
        return not ours.object or self._placement.tiers.borrower_keys(others, self._claim)


@dataclass(frozen=True, slots=True)
class Either:
    first: Condition
    second: Condition

    def met(self) -> bool:
        return self.first.met() or self.second.met()
