"""Holds a cron expression to Volcano's dialect, and respells it so that cronsim reads it the same way."""

import re
from datetime import datetime
from functools import lru_cache

from cronsim import CronSim, CronSimError

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "minute": (0, 59),
    "hour": (0, 23),
    "day-of-month": (1, 31),
    "month": (1, 12),
    "day-of-week": (0, 6),
}
# Leaves out cronsim's L, W and #.
_TERM = re.compile(r"(?:[*?]|([0-9]+|[A-Za-z]{3})(?:-([0-9]+|[A-Za-z]{3}))?)(?:/([0-9]+))?")
_ANY_TIME = datetime(2000, 1, 1)


@lru_cache(maxsize=1024)
def respelt(text: str) -> str:
    """Raises ValueError with the cause."""
    if text.startswith("@"):
        if text not in _DESCRIPTORS:
            raise ValueError(f"use one of {', '.join(_DESCRIPTORS)} or @every DURATION")
        return _DESCRIPTORS[text]
    if len(parts := text.split()) != len(_FIELDS):
        raise ValueError(f"expected exactly 5 fields ({', '.join(_FIELDS)}), found {len(parts)}")
    fields = [_field(name, part) for name, part in zip(_FIELDS, parts, strict=True)]
    try:
        CronSim(expression := " ".join(fields), _ANY_TIME)
    except CronSimError:
        raise ValueError("that date never comes") from None
    return expression


def _field(name: str, text: str) -> str:
    low, high = _FIELDS[name]
    bad = ValueError(f"{text[:40]!r} is not a valid {name} ({low}-{high})")
    of_days = name.startswith("day")
    terms = []
    for term in filter(None, text.split(",")):
        if not (match := _TERM.fullmatch(term)):
            raise bad
        first, last, step = match.groups()
        if any(end and end.isdecimal() and int(end) > high for end in (first, last)):
            raise bad
        if first:
            # Left open, cronsim's week would run on to a second Sunday.
            span = f"{first}-{last or (high if step else first)}"
        else:
            # To cronsim any star makes both fields of days binding; to Volcano, only one without a step.
            span = f"{low}-{high}" if of_days and int(step or 1) != 1 else "*"
        terms.append(f"{span}/{step}" if step else span)
    field = ",".join(sorted(terms, key=lambda term: not term.startswith("*")))
    try:
        CronSim(" ".join(field if each == name else "*" for each in _FIELDS), _ANY_TIME)
    except CronSimError:
        raise bad from None
    return field
