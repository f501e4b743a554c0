"""`pumice simulate`."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.options import Output

if TYPE_CHECKING:
    from pumice.replay.outcome import Outcome
    from pumice.replay.run import Progress

VERSION = 1
"""Of the data that `-o` prints."""


def simulate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Manifests, folders, a snapshot, a CSV of jobs, or - for stdin."
        ),
    ],
    scheduler_conf: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A scheduler configuration. Give several to compare them."),
    ] = None,
    descheduler_conf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run the descheduler too, with this configuration.")
    ] = None,
    until: Annotated[
        str,
        typer.Option(metavar="TIME", help="Stop after a duration such as 90m or 7d, or at an RFC 3339 time."),
    ] = "",
    output: Output = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a page with charts.")
    ] = None,
) -> None:
    """Run the scheduler and controllers on files, in virtual time."""
    from dataclasses import replace

    from pumice.api.text import plain
    from pumice.cli.output import print_data
    from pumice.cli.simulate_text import show
    from pumice.controllers.descheduler.config import load_descheduler_config
    from pumice.core import Options
    from pumice.inputs.configuration import read_scheduler_conf
    from pumice.inputs.workload import read_workload
    from pumice.replay.run import replay

    stop = _parse_until(until) if until else None
    if report and not report.parent.is_dir():
        raise PumiceError(f"cannot write {report}: there is no folder {report.parent}")
    configs = [(name, read_scheduler_conf(name)) for name in scheduler_conf or ()]
    workload = read_workload(files)
    options = workload.options or Options()
    if descheduler_conf:
        options = options.with_descheduler(load_descheduler_config(descheduler_conf))
    for note in workload.notes:
        print(plain(f"Note: {note}"), file=sys.stderr)
    outcomes = []
    for name, config in configs or [("snapshot" if workload.options else "default", options.config)]:
        with _progress_bar(name) as progress:
            outcome = replay(
                workload, replace(options, config=config), name=name, until=stop, progress=progress
            )
        outcomes.append(outcome)
    if output:
        print_data(_data(outcomes), output)
    else:
        show(outcomes)
    if report:
        _write_report(outcomes, report)


def _parse_until(text: str) -> Callable[[float], float]:
    from datetime import UTC, datetime

    from pumice.api.times import parse_duration

    try:
        if re.match(r"\d{4}-", text):
            time = datetime.fromisoformat(text)
            return lambda start: time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        seconds = parse_duration(re.sub(r"^(\d+(?:\.\d+)?)d", lambda days: f"{float(days[1]) * 24:f}h", text))
    except ValueError:
        message = f"{text!r} is neither a duration such as 90m or 7d, nor a time such as 2026-01-31T12:00:00Z"
        raise typer.BadParameter(message, param_hint="--until") from None
    return lambda start: start + seconds


@contextmanager
def _progress_bar(name: str) -> "Iterator[Progress | None]":
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from pumice.api.text import plain

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(plain(f"Simulating {name}"), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _data(outcomes: "list[Outcome]") -> object:
    """The first configuration's outcome is at the top, so one more configuration breaks no reader."""
    import msgspec

    from pumice.api.patches import as_json
    from pumice.replay.comparison import compare

    first, *others = outcomes
    alternatives = [msgspec.to_builtins(each) | {"comparison": compare(first, each)} for each in others]
    data = {"version": VERSION, **msgspec.to_builtins(first), "alternatives": alternatives}
    return as_json(data)


def _write_report(outcomes: "list[Outcome]", path: Path) -> None:
    from pumice.replay.report import render

    try:
        path.write_text(render(outcomes), encoding="utf-8")
    except OSError as error:
        raise PumiceError(f"cannot write {path}: {error.strerror}") from None
