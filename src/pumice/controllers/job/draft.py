"""The next status of a Job, while a pass works it out. Writing it is what makes a decision happen."""

from dataclasses import dataclass, field

from msgspec import Struct

from pumice.api.effects import Record, Step
from pumice.controllers.job.ledger import TaskLedger, Timer


class Why(Struct, frozen=True):
    reason: str = ""
    message: str = ""
    warning: bool = False
    """The user should hear of it through a Warning event too."""
    waiting: bool = False
    """The scheduler's words. Their figures change often, so only a new reason is worth an event."""


@dataclass(slots=True)
class Draft:
    phase: str
    why: Why
    version: int
    retry_count: int
    resources: dict[str, str]
    """`controlledResources`, less the ledger."""
    tasks: dict[str, TaskLedger]
    timers: list[Timer]
    command: str
    listed: tuple[int, ...]
    fired: list[Timer] = field(default_factory=list)
    before: list[Step] = field(default_factory=list)
    """Must succeed first, because the status says that they have."""
    events: list[Record] = field(default_factory=list)
    """Recorded once the status is written."""
