"""Instants are Unix seconds and durations are seconds; the API spells both as text."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"(\d{{1,19}}(?:\.\d{{0,19}})?|\.\d{{1,19}})({'|'.join(_UNITS)})", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_PART.pattern})+)", re.ASCII)
_LONGEST = 2**63 / 1e9


@lru_cache(maxsize=1024)
def parse_duration(text: str) -> float:
    """Read a duration as Kubernetes does: `90s`, `1h30m`, `0.5s`."""
    if not _DURATION.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90s or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise ValueError(f"{text[:40]!r} is longer than the 292 years that a duration can hold")
    return -seconds if text.startswith("-") else seconds


def positive_duration(text: str) -> float | None:
    """None for text that is no duration, or none above zero."""
    try:
        seconds = parse_duration(text.strip())
    except ValueError:
        return None
    return seconds if seconds > 0 else None


def format_duration(seconds: float) -> str:
    """Spell a duration without its zero parts: `1h30m`, `45s`."""
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(minutes, 60)
    text = "".join(f"{n:.10g}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if n)
    return ("-" if seconds < 0 else "") + text if text else "0s"


def age(seconds: float) -> str:
    """The two largest units: `45s`, `3m20s`, `2d5h`."""
    seconds = max(int(seconds), 0)
    for big, unit, small, subunit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if seconds >= big:
            rest = seconds % big // small
            return f"{seconds // big}{unit}" + (f"{rest}{subunit}" if rest else "")
    return f"{seconds}s"


def timestamp(instant: float) -> datetime:
    """In whole seconds, so that it equals what the API server gives back."""
    return datetime.fromtimestamp(int(instant), UTC)


@lru_cache(maxsize=64)
def format_time(instant: float) -> str:
    """RFC 3339 in whole seconds, which is all that the API server keeps."""
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
