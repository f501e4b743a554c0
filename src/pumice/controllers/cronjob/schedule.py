"""The times at which a CronJob runs, in whole Unix seconds."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from cronsim import CronSim

from pumice.api.errors import hint
from pumice.api.mistakes import Mistakes
from pumice.api.times import parse_duration
from pumice.api.volcano import cronjob
from pumice.api.volcano.cronjob import CronJob
from pumice.controllers.cronjob.dialect import respelt

_LONGEST_SCHEDULE = 1000
_WIDEST_CHANGE = 3 * 3600
_SHORTEST_INTERVAL = 60
"""A Job is named after its minute."""


@dataclass(frozen=True, slots=True)
class Interval:
    seconds: int

    def after(self, run: float) -> float:
        return run + self.seconds

    def latest(self, run: float, now: float) -> float:
        return run + (now - run) // self.seconds * self.seconds


@dataclass(frozen=True, slots=True)
class Calendar:
    expression: str
    zone: tzinfo

    def after(self, instant: float) -> float:
        if any(field.startswith("*") for field in self.expression.split()[:2]):
            return self._when_the_clock_shows_it(instant)
        # In an hour that the clocks repeat, cronsim may begin with a time from its first pass.
        runs = (
            run.timestamp() for run in CronSim(self.expression, datetime.fromtimestamp(instant, self.zone))
        )
        return next((run for run in runs if run > instant), math.inf)

    def _when_the_clock_shows_it(self, instant: float) -> float:
        """Given the zone, cronsim errs where the clocks change at midnight or by half an hour."""
        # If the clocks are about to go back, times that have passed come again.
        start = min(
            self._clock(instant), self._clock(instant + _WIDEST_CHANGE) - timedelta(0, _WIDEST_CHANGE)
        )
        first = math.inf
        for shown in CronSim(self.expression, start):
            passes = (shown.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
            runs = [run for run in passes if self._clock(run) == shown]
            first = min([first, *(run for run in runs if run > instant)])
            if runs and runs[0] > instant:
                break
        return first

    def _clock(self, instant: float) -> datetime:
        return datetime.fromtimestamp(instant, self.zone).replace(tzinfo=None, fold=0)

    def latest(self, run: float, now: float) -> float:
        """The last run up to `now`, or else `run`. It bisects, so the number missed hardly matters."""
        end = math.floor(now)
        while (following := self.after(run)) <= end:
            middle = (following + end) // 2
            if (later := self.after(middle)) <= end:
                run = later
            else:
                run, end = following, int(middle)
        return run


Schedule = Interval | Calendar


def schedule_of(cron: CronJob, own_zone: tzinfo) -> Schedule | Mistakes:
    mistakes, zone = Mistakes(), own_zone
    if len(cron.name) > cronjob.LONGEST_NAME:
        mistakes.add(("metadata", "name"), cronjob.LONG_NAME)
    if cron.spec.time_zone is not None:
        with mistakes.at(("spec", "timeZone")):
            zone = zone_named(cron.spec.time_zone)
    with mistakes.at(("spec", "schedule")):
        schedule = _parse(cron.spec.schedule, zone)
    return mistakes or schedule


def _parse(text: str, zone: tzinfo) -> Schedule:
    if not (text := text.strip()):
        raise ValueError(cronjob.NO_SCHEDULE)
    if "TZ" in text:
        raise ValueError(cronjob.ZONE_IN_SCHEDULE)
    try:
        if len(text) > _LONGEST_SCHEDULE:
            raise ValueError(f"it is longer than {_LONGEST_SCHEDULE:,} characters")
        if text.startswith("@every "):
            return Interval(
                max(int(parse_duration(text.removeprefix("@every ").strip())), _SHORTEST_INTERVAL)
            )
        return Calendar(respelt(text), zone)
    except ValueError as error:
        raise ValueError(f"invalid schedule {text[:60]!r}: {error}") from None


def zone_named(name: str) -> tzinfo:
    if not name:
        raise ValueError(cronjob.EMPTY_ZONE)
    if name.lower() in ("local", "localtime"):
        raise ValueError(cronjob.LOCAL_ZONE)
    if name not in _zone_names():
        raise ValueError(f"unknown time zone {name[:60]!r}{hint(name[:60], _zone_names())}")
    return ZoneInfo(name)


@cache
def _zone_names() -> list[str]:
    """`available_timezones` would open every file of the machine's database."""
    return sorted(files("tzdata").joinpath("zones").read_text().split())
