"""The report of a simulation: one page that needs no script and no network."""

from collections import defaultdict
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pumice.api.times import age
from pumice.replay.comparison import compare
from pumice.replay.outcome import Ending, JobOutcome, Outcome
from pumice.replay.report import axes, curves
from pumice.replay.report.palette import palette
from pumice.replay.report.timeline import still_runs, timeline


def render(outcomes: Sequence[Outcome]) -> str:
    """Of one workload under one or more configurations. The first is the baseline."""
    baseline, colours = outcomes[0], palette(outcomes)
    resource = baseline.allocation.resource
    time = axes.time_axis(max(map(_horizon, outcomes)))
    wait = axes.wait_axis(max(outcome.summary.waits.worst or 0 for outcome in outcomes))
    amount = axes.amount_axis(resource, max(map(curves.peak, outcomes)))
    pages = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.globals["GRID"] = curves.GRID
    pages.filters.update(
        duration=_duration, number="{:,}".format, percent="{:.1%}".format, at="{:.2%}".format
    )
    return pages.get_template("page.html").render(
        outcomes=outcomes,
        comparisons=[compare(baseline, other) for other in outcomes[1:]],
        colours=colours,
        resource=resource,
        resources=sorted({name for outcome in outcomes for name in outcome.summary.allocation}),
        axes={"time": time, "wait": wait, "amount": amount, "percent": axes.PERCENT},
        stacks=[curves.stack(outcome, colours, time, amount) for outcome in outcomes],
        distributions=[curves.distribution(outcome, wait) for outcome in outcomes],
        timelines=[timeline(outcome, colours, time) for outcome in outcomes],
        queues=[{queue.name: queue for queue in outcome.summary.queues} for outcome in outcomes],
        stuck=[_never_started(outcome) for outcome in outcomes],
        notes=list({note: None for outcome in outcomes for note in outcome.notes}),
    )


def _horizon(outcome: Outcome) -> float:
    """What runs at rest runs for ever, and needs room to be seen if it started last."""
    endless = outcome.ending is Ending.AT_REST and any(still_runs(job, outcome) for job in outcome.jobs)
    return outcome.duration * (1.05 if endless else 1)


def _duration(seconds: float | None, missing: str = "–") -> str:
    return missing if seconds is None else age(round(seconds))


def _never_started(outcome: Outcome) -> list[list[JobOutcome]]:
    """Grouped by why, the largest group first."""
    groups = defaultdict(list)
    for job in outcome.jobs:
        if job.started is None:
            groups[job.reason, job.message].append(job)
    return sorted(groups.values(), key=len, reverse=True)
