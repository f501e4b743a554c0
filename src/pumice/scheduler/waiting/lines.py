"""Which waiting gangs are so alike that the first one's miss speaks for the others."""

from collections.abc import Hashable

from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.waitlist import Place


def place_in_line(gang: Gang, blocker: Blocker, placement: Placement) -> Place | None:
    """None for a gang that must be tried by itself."""
    if blocker.arrivals_help or blocker.reason not in (Reason.UNSCHEDULABLE, Reason.QUOTA):
        return None
    likeness = _what_it_asks(gang, placement) if gang.admitted else blocker.until
    return Place((gang.queue, likeness), placement.tiers.gang_key(gang)) if likeness else None


def _what_it_asks(gang: Gang, placement: Placement) -> Hashable:
    """Only of a plain gang: so many like pods, all of them needed, and none with a place yet."""
    # Whom a gang may evict depends on more than its pods.
    if placement.state.evicts or gang.reserves or gang.stranded or gang.owed or gang.sub_groups.policies:
        return None
    pending = gang.having(Status.PENDING)
    if len(gang.tasks) != 1 or not pending or len(pending) != gang.min_member:
        return None
    shape = pending[0].shape
    return (shape, len(pending)) if all(placement.kind(task) is shape for task in pending) else None
