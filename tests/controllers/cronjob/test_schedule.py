from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.volcano.cronjob import CronJob
from pumice.controllers.cronjob.schedule import Calendar, schedule_of
from tests.support import manifests


def read(text, **spec):
    return schedule_of(msgspec.convert(manifests.cronjob("c", text, [], **spec), CronJob), UTC)


def runs(text, start, count, form, zone="UTC"):
    schedule, instant, found = read(text, timeZone=zone), datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        instant = schedule.after(instant)
        found.append(datetime.fromtimestamp(instant, ZoneInfo(zone)).strftime(form))
    return " ".join(found)


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("@hourly", "%H:%M", "01:00 02:00 03:00"),
        ("@midnight", "%d/%H", "02/00 03/00 04/00"),
        ("@weekly", "%a%d", "Sun04 Sun11 Sun18"),
        ("@monthly", "%b%d", "Feb01 Mar01 Apr01"),
        ("@annually", "%Y%b%d", "2027Jan01 2028Jan01 2029Jan01"),
        ("@every 1h30m", "%H:%M", "01:30 03:00 04:30"),
        ("@every 5s", "%M:%S", "01:00 02:00 03:00"),
        (" 10/20\t?  * * ?\n", "%H:%M", "00:10 00:30 00:50"),
        ("0 0 ? jan,Mar mon-TUE", "%a%d", "Mon05 Tue06 Mon12"),
        ("0 0 13 * fri", "%a%d", "Fri02 Fri09 Tue13"),
        # A star with a step restricts, so either field of days will do.
        ("0 0 */10 * mon", "%a%d", "Mon05 Sun11 Mon12"),
        ("0 0 5 * */6", "%a%d", "Sat03 Sun04 Mon05"),
        ("0 0 2,* * mon", "%a%d", "Mon05 Mon12 Mon19"),
        ("0 0 * * 1/2", "%a%d", "Fri02 Mon05 Wed07"),
        ("0 0 29 2 *", "%Y", "2028 2032 2036"),
        ("0 0 30 2 mon", "%b%d", "Feb02 Feb09 Feb16"),
    ],
)
def test_the_dialect_is_volcanos(text, form, expected):
    assert runs(text, "2026-01-01T00:00:00Z", 3, form) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "required"),
        ("0 0 0 * * *", "exactly 5 fields"),
        ("60 * * * *", "'60' is not a valid minute"),
        ("*/0 * * * *", "minute"),
        (", * * * *", "minute"),
        ("0 22-2 * * *", "hour"),
        ("0 0 L * *", "day-of-month"),
        ("0 0 0 * *", "day-of-month"),
        ("0 0 * mon *", "month"),
        ("0 0 * * 7", "day-of-week (0-6)"),
        ("0 0 * * 5#2", "day-of-week"),
        ("0 0 30 2 *", "never comes"),
        ("0 0 31 apr,jun ?", "never comes"),
        ("@reboot", "use one of @yearly"),
        ("@every 1d", "not a duration"),
        ("CRON_TZ=UTC 0 0 * * *", "timeZone field"),
        ("1," * 600 + "1 * * * *", "longer than 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_outside_it_is_refused_with_the_cause(text, cause):
    [mistake] = read(text)
    assert cause in mistake.message


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("30 2 * * *", "2026-03-07T00:00Z", "07/02:30EST 08/03:00EDT 09/02:30EDT"),
        ("30 1 * * *", "2026-10-31T00:00Z", "31/01:30EDT 01/01:30EDT 02/01:30EST"),
        ("30 1 * * *", "2026-11-01T06:15Z", "02/01:30EST 03/01:30EST 04/01:30EST"),
        ("30 * * * *", "2026-03-08T06:00Z", "08/01:30EST 08/03:30EDT 08/04:30EDT"),
        ("30 * * * *", "2026-11-01T05:00Z", "01/01:30EDT 01/01:30EST 01/02:30EST"),
    ],
)
def test_a_time_of_day_comes_once_and_an_hourly_run_each_real_hour(text, start, expected):
    assert runs(text, start, 3, "%d/%H:%M%Z", "America/New_York") == expected


CHANGES = [
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),  # At midnight.
    ("America/Santiago", "2026-09-06T04:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),  # By half an hour.
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize(("text", "hours"), [("0 */2 * * 0", 2), ("0 */3 * * 0", 3), ("30 * * * 0", 1)])
def test_a_starred_schedule_runs_just_when_the_clock_shows_it(zone, change, text, hours):
    schedule, middle = read(text, timeZone=zone), int(datetime.fromisoformat(change).timestamp())
    run, minute = middle - 86400, int(text.split()[0])
    for instant in range(run + 1800, middle + 86400, 1800):
        clock = datetime.fromtimestamp(instant, ZoneInfo(zone))
        if (clock.minute, clock.hour % hours, clock.isoweekday()) == (minute, 0, 7):
            run = schedule.after(run)
            assert run == instant
    assert schedule.after(run) >= middle + 86400


@given(
    st.sampled_from(CHANGES),
    st.sampled_from(["0", "15,45", "*/20"]),
    st.sampled_from(["*", "0", "1", "2", "23", "1-3", "*/2"]),
    st.integers(-100_000, 7200),
    st.integers(0, 110_000),
)
def test_the_latest_run_is_the_one_that_stepping_reaches(change, minute, hour, offset, outage):
    schedule = read(f"{minute} {hour} * * *", timeZone=change[0])
    run = since = datetime.fromisoformat(change[1]).timestamp() + offset
    while schedule.after(run) <= since + outage:
        run = schedule.after(run)
    assert schedule.latest(since, since + outage) == run


def test_a_year_of_missed_minutes_is_not_walked_through(monkeypatch):
    looks, after = [], Calendar.after
    monkeypatch.setattr(Calendar, "after", lambda *both: looks.append(both) or after(*both))
    assert read("* * * * *").latest(0, 365 * 86400 + 30) == 365 * 86400
    assert len(looks) < 60
