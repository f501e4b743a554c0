"""What `pumice simulate` prints for people."""

from collections.abc import Callable, Sequence

from pumice.api.text import plain
from pumice.api.times import age
from pumice.cli.output import print_table
from pumice.replay.comparison import compare
from pumice.replay.outcome import Ending, JobOutcome, Outcome, Shift

_LISTED = 20
_ENDINGS = {Ending.AT_REST: "at rest", Ending.UNTIL: "at --until", Ending.LOOP: "in a loop"}
_Figure = Callable[[Outcome], object]


def show(outcomes: Sequence[Outcome]) -> None:
    first, *others = outcomes
    print(f"Simulated from {first.start}.\n")
    _side_by_side(outcomes)
    for outcome in outcomes:
        under = f" under {outcome.configuration}" if others else ""
        _queues(outcome, under)
        _left_waiting(outcome, under)
    for other in others:
        found = compare(first, other)
        change = f"starts {_jobs(found.sooner)} sooner and {found.later} later"
        print("\n" + plain(f"Against {found.baseline}, {found.configuration} {change}."))
        _shifts("Gain most", found.gains)
        _shifts("Lose most", found.losses)
    notes = [(note, outcome) for outcome in outcomes for note in outcome.notes]
    for note in dict.fromkeys(note for note, _ in notes):
        names = [outcome.configuration for its, outcome in notes if its == note]
        under = f" under {', '.join(names)}" if len(names) < len(outcomes) else ""
        print("\n" + plain(f"Note{under}: {note}"))


def _side_by_side(outcomes: Sequence[Outcome]) -> None:
    def allocation(name: str) -> _Figure:
        return lambda outcome: f"{outcome.summary.allocation.get(name, 0):.1%}"

    resources = sorted({name for outcome in outcomes for name in outcome.summary.allocation})
    figures: dict[str, _Figure] = {
        "Nodes": lambda outcome: outcome.summary.nodes,
        "Jobs": lambda outcome: outcome.summary.jobs,
        "Never started": lambda outcome: outcome.summary.never_started,
        "Median wait": lambda outcome: _time(outcome.summary.waits.median),
        "95th percentile wait": lambda outcome: _time(outcome.summary.waits.p95),
        "Worst wait": lambda outcome: _time(outcome.summary.waits.worst),
        **{f"Allocation of {name}": allocation(name) for name in resources},
        "Evictions": lambda outcome: outcome.summary.evictions,
        "Makespan": lambda outcome: _time(outcome.summary.makespan),
        "Ended": lambda outcome: _ENDINGS[outcome.ending],
    }

    def column(outcome: Outcome) -> Callable[[str], object]:
        return lambda label: figures[label](outcome)

    columns: dict[str, Callable[[str], object]] = {"Configuration": str}
    for position, outcome in enumerate(outcomes, 1):
        heading = plain(outcome.configuration)
        columns[f"{heading} ({position})" if heading in columns else heading] = column(outcome)
    print_table(columns, list(figures))


def _queues(outcome: Outcome, under: str) -> None:
    if not outcome.summary.queues:
        return
    resource = outcome.allocation.resource
    _title(f"Queues{under}")
    print_table(
        {
            "Queue": lambda queue: queue.name,
            "Jobs": lambda queue: queue.jobs,
            "Never started": lambda queue: queue.never_started,
            "Median wait": lambda queue: _time(queue.waits.median),
            "95th": lambda queue: _time(queue.waits.p95),
            "Worst": lambda queue: _time(queue.waits.worst),
            "Evictions": lambda queue: queue.evictions,
            plain(f"Share of {resource}"): lambda queue: f"{queue.share.get(resource, 0):.1%}",
        },
        outcome.summary.queues,
        indent=2,
    )


def _left_waiting(outcome: Outcome, under: str) -> None:
    never = [job for job in outcome.jobs if job.started is None]
    _reasons(f"Never started{under}", [(_name(job), job.reason, job.message) for job in never])
    told = {(job.namespace, job.name) for job in never}
    pods = [
        (f"Pod {pod.namespace}/{pod.name}", pod.reason, pod.message)
        for pod in outcome.pods
        if pod.node is None and pod.ended is None and (pod.namespace, pod.job) not in told
    ]
    _reasons(f"Other pods left waiting{under}", pods)


def _reasons(title: str, rows: Sequence[tuple[str, str, str]]) -> None:
    if rows:
        _title(title)
    for row in rows[:_LISTED]:
        print(" ", plain(": ".join(filter(None, row))))
    if len(rows) > _LISTED:
        print(f"  ... and {len(rows) - _LISTED} more, which -o json lists")


def _shifts(title: str, shifts: Sequence[Shift]) -> None:
    if shifts:
        _title(title)
        print_table(
            {
                "Job": _name,
                "Queue": lambda shift: shift.queue,
                "Wait before": lambda shift: _time(shift.before, "never starts"),
                "Wait after": lambda shift: _time(shift.after, "never starts"),
            },
            shifts,
            indent=2,
        )


def _title(text: str) -> None:
    print(f"\n{plain(text)}:")


def _name(job: JobOutcome | Shift) -> str:
    return f"{job.kind} {job.namespace}/{job.name}"


def _jobs(count: int) -> str:
    return f"{count} job{'s' * (count != 1)}"


def _time(seconds: float | None, none: str = "-") -> str:
    return none if seconds is None else age(seconds)
