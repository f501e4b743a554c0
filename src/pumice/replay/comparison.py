"""Who gains and who loses by another configuration."""

import math

from pumice.replay.outcome import Comparison, Outcome, Shift

_NAMED = 5


def compare(baseline: Outcome, other: Outcome) -> Comparison:
    before = {job.key: job.wait for job in baseline.jobs}
    shifts = [
        Shift(job.kind, job.namespace, job.name, job.queue, before[job.key], job.wait)
        for job in other.jobs
        if before.get(job.key, job.wait) != job.wait
    ]
    gains = sorted((shift for shift in shifts if _delay(shift) < 0), key=_delay)
    losses = sorted((shift for shift in shifts if _delay(shift) > 0), key=_delay, reverse=True)
    return Comparison(
        baseline.configuration,
        other.configuration,
        len(gains),
        len(losses),
        tuple(gains[:_NAMED]),
        tuple(losses[:_NAMED]),
    )


def _delay(shift: Shift) -> float:
    before, after = (math.inf if wait is None else wait for wait in (shift.before, shift.after))
    return after - before
