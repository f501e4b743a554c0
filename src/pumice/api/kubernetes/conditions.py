"""The conditions in an object's status."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from pumice.api.meta import Struct
from pumice.api.times import timestamp


class Condition(Struct, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


C = TypeVar("C", bound=Condition)


def find_condition(conditions: Iterable[C], type: str) -> C | None:
    for found in conditions:
        if found.type == type:
            return found
    return None


def transition_time(condition: Condition | None) -> float | None:
    stamp = condition.last_transition_time if condition else None
    return stamp.timestamp() if stamp else None


def true_since(condition: Condition | None) -> float | None:
    return transition_time(condition) if condition and condition.status == "True" else None


def stamped(new: C, old: C | None, now: float) -> C:
    """The transition time moves only when the status does."""
    since = old.last_transition_time if old and old.status == new.status else None
    return replace(new, last_transition_time=since or timestamp(now))


def set_condition(conditions: Iterable[C], new: C, now: float) -> tuple[C, ...]:
    """For Koordinator's kinds, where a new reason is a transition too."""
    by_type = {each.type: each for each in conditions}
    old = by_type.get(new.type)
    by_type[new.type] = stamped(new, old if old and old.reason == new.reason else None, now)
    return tuple(by_type.values())
