"""The ttl must not take the room from a pod that is evicted already, however long it takes to stop."""

from collections.abc import Sequence

from pumice.api.effects import Patch
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.controllers.migration.move import Move

_LANDING = 60
_NO_EXPIRY = "0s"


def landing_deadline(job: PodMigrationJob, moves: Sequence[Move], now: float) -> float:
    """Until when the replacements may take to land, or 0 if no room awaits one."""
    eviction = job.condition("Eviction")
    if not (eviction and job.evicting and any(move.member.reservation for move in moves)):
        return 0
    sources = [move.source for move in moves if move.source]
    if eviction.status == "True":
        stamps = [eviction.last_transition_time]
    elif sources or job.finished or job.spec.paused:
        stamps = [pod.metadata.deletion_timestamp for pod in sources]
    else:
        # The next step records that they are gone.
        return now + _LANDING
    return max((stamp.timestamp() + _LANDING for stamp in stamps if stamp), default=0)


def lift_expiries(job: PodMigrationJob, moves: Sequence[Move]) -> list[Patch]:
    """Of the Reservations that got the job's ttl. The job still releases them as it ends."""
    generated = (move.reservation for move in moves if move.member.generated)
    return [
        Patch(found, {"spec": {"ttl": _NO_EXPIRY}})
        for found in generated
        if found and not found.finished and found.spec.ttl == job.spec.ttl.strip()
    ]
