"""What can go wrong between Pumice and the API server."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Faults:
    """The same seed gives the same run. Times are in seconds; rates are chances for each request."""

    seed: int = 0
    watch_lag: float = 0
    """How late a watch event can be. Each kind lags on its own, and keeps its order."""
    write_delay: float = 0
    """How long a request can take to reach the API server."""
    conflicts: float = 0
    """A bind or a guarded patch is answered with 409."""
    server_errors: float = 0
    """A request is answered with 503, and not carried out."""
    throttling: float = 0
    """A request is answered with 429, and not carried out."""
    lost_replies: float = 0
    """A request is carried out, and no answer comes."""
    late_writes: float = 0
    """No answer comes, and the write is carried out later."""
    orphaned_writes: float = 0
    """The chance that a write which a crash cuts off lands all the same, once the next leader is at work."""
    lateness: float = 3
    """How late those two can be."""
    crashes: float = 0
    """Pumice dies just before or just after a write."""
    crash_before_write: int | None = None
    """Die once, with this write not yet sent. Writes count from 1, as in the simulation's log."""
    crash_after_write: int | None = None
    downtime: float = 1
    """From a crash to the next start."""

    @classmethod
    def everything(cls, seed: int) -> "Faults":
        """Some of each common fault, but few enough that work gets done."""
        return cls(
            seed,
            watch_lag=2,
            write_delay=0.5,
            conflicts=0.05,
            server_errors=0.05,
            lost_replies=0.05,
            crashes=0.01,
        )

    @property
    def staleness(self) -> float:
        """How old the facts behind a write can be when it lands."""
        late = self.lateness * bool(self.late_writes or self.orphaned_writes)
        return self.watch_lag + self.write_delay + late + self.downtime * bool(self.orphaned_writes)
