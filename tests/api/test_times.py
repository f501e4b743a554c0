import pytest

from pumice.api.times import format_duration, format_time, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("300ms", 0.3),
        ("-1.5h", -5400),
        ("2h45m", 9900),
        ("1m1ms", 60.001),
        (".5s", 0.5),
        ("2µs", 2e-6),
    ],
)
def test_durations_are_read_as_kubernetes_reads_them(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "60", "1d", "1h 30m", "5M", "s", "1h-5m", "10s\n"])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_a_duration_ends_at_292_years():
    assert parse_duration("2562047h") == 2562047 * 3600
    with pytest.raises(ValueError, match="292 years"):
        parse_duration("2562048h")


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (5400, "1h30m"), (3601, "1h1s"), (-0.5, "-0.5s"), (59.9999, "1m")]
)
def test_durations_are_spelt_without_their_zero_parts(seconds, text):
    assert format_duration(seconds) == text


def test_instants_are_spelt_in_utc_and_whole_seconds():
    assert format_time(1_000_000_000.9) == "2001-09-09T01:46:40Z"
