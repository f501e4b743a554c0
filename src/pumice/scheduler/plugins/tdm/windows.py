"""A daily window in local time, such as `22:00-6:00`."""

import re
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

_TIME = r"\s*([01]?[0-9]|2[0-3]):([0-5][0-9])\s*"
_WINDOW = re.compile(f"{_TIME}-{_TIME}")
_LAST_MINUTE = time(23, 59)


class Window(NamedTuple):
    start: time
    end: time
    """On the next day, unless it is after the start."""

    def at(self, now: float, zone: tzinfo) -> tuple[bool, float]:
        """Whether it is open, and until when that holds at least."""
        today = datetime.fromtimestamp(now, zone).date()
        for day in (today + timedelta(days) for days in (-1, 0, 1, 2)):
            last_day = day + timedelta(self.end <= self.start)
            opens = datetime.combine(day, self.start, zone).timestamp()
            closes = datetime.combine(last_day, self.end, zone).timestamp()
            if now < closes and opens < closes:
                break
        return (True, closes) if opens <= now else (False, opens)


def parse_window(text: str) -> Window:
    if not (found := _WINDOW.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a window such as 10:00-21:00")
    start, end = time(int(found[1]), int(found[2])), time(int(found[3]), int(found[4]))
    # Whoever writes 0:00-23:59 does not mean to lose every pod at midnight.
    return Window(start, time() if end == _LAST_MINUTE != start else end)
