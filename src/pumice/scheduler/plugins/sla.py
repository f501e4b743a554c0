import math
from typing import Any

from msgspec import field

from pumice.api import keys
from pumice.api.times import parse_duration, positive_duration
from pumice.api.volcano.scheduling import PodGroup
from pumice.runtime.store import Change
from pumice.scheduler.protocols import Arguments, Plugin, Vote
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.waiting.eligibility import too_big


class SlaArguments(Arguments, frozen=True):
    waiting_time: str = field(default="", name="sla-waiting-time")
    """How long a gang may wait, such as `30m`, unless its annotation of this name says otherwise."""

    def __post_init__(self) -> None:
        if self.waiting_time and parse_duration(self.waiting_time.strip()) <= 0:
            raise ValueError("sla-waiting-time must be above zero")


class Sla(Plugin):
    """Gangs go by their deadlines. One that is overdue is admitted, and holds room as it frees."""

    arguments_type = SlaArguments

    def __init__(self, arguments: SlaArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._waiting_time = positive_duration(arguments.waiting_time)

    def deadline(self, gang: Gang) -> float:
        notes = gang.group.annotations if gang.group else {}
        for key in keys.SLA_WAITING_TIME:
            if key in notes and (own := positive_duration(notes[key])):
                return gang.created + own
        return gang.created + (self._waiting_time or math.inf)

    def gang_key(self, gang: Gang) -> float:
        return self.deadline(gang)

    def vote_admission(self, gang: Gang) -> Vote:
        overdue = self.deadline(gang) <= self.state.errands.now
        return Vote.PERMIT if overdue and not too_big(gang, self.state) else Vote.ABSTAIN


def moves_a_deadline(change: Change[Any]) -> bool:
    old, new = change.old, change.new
    if not (old and isinstance(new, PodGroup)):
        return False
    return any(old.annotations.get(key) != new.annotations.get(key) for key in keys.SLA_WAITING_TIME)
