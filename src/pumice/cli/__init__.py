"""The `pumice` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import os
import re
import sys
from typing import Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli import flow, job, pod, queue, reservation
from pumice.cli.check import check
from pumice.cli.completion import VARIABLE, completion
from pumice.cli.dashboard import dashboard
from pumice.cli.defrag import defrag
from pumice.cli.demo import demo
from pumice.cli.doctor import doctor
from pumice.cli.group import QuickGroup
from pumice.cli.install import install
from pumice.cli.migrate import migrate
from pumice.cli.run import run
from pumice.cli.simulate import simulate
from pumice.cli.snapshot import snapshot
from pumice.cli.up import up
from pumice.cli.volcano_flags import GoCommand
from pumice.cli.why import why
from pumice.runtime.garbage import collect_seldom

app = typer.Typer(
    # Typer's own completion flags would make every --help import pydantic.
    add_completion=VARIABLE in os.environ,
    cls=QuickGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=GoCommand)(run)
for command in (
    install,
    doctor,
    check,
    why,
    simulate,
    migrate,
    defrag,
    snapshot,
    dashboard,
    up,
    demo,
    completion,
):
    app.command()(command)
for noun in (job.app, flow.jobflow, flow.jobtemplate, queue.app, pod.app, reservation.app):
    app.add_typer(noun)


@app.command()
def version() -> None:
    """Show the version."""
    from importlib import metadata

    print("pumice", metadata.version("pumice"))


def _show_version(asked: bool) -> None:
    if asked:
        version()
        raise typer.Exit


@app.callback()
def _pumice(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A batch and gang scheduler for shared GPU clusters on Kubernetes."""


def _separate(arguments: list[str]) -> list[str]:
    """vcctl reads `-n=team` as `-n team`, where Typer would take the `=` for part of the value."""
    return [part for a in arguments for part in (a.split("=", 1) if re.match("-[A-Za-z]=", a) else [a])]


def main() -> None:
    # NumPy would start a spinning thread for each of the node's cores, for arrays too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_seldom()
    atexit.register(gc.freeze)  # Taking it all apart on the way out would take seconds.
    try:
        app(_separate(sys.argv[1:]), prog_name="pumice")
    except PumiceError as error:
        sys.exit(f"Error: {error}")
