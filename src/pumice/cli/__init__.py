"""The `pumice` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from pumice.api.errors import PumiceError
from pumice.cli.demo import demo
from pumice.cli.install import install
from pumice.cli.run import run
from pumice.cli.up import up

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (run, install, up, demo):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("pumice", version("pumice"))
        raise typer.Exit


@app.callback()
def _pumice(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A batch and gang scheduler for shared GPU clusters on Kubernetes."""


def main() -> None:
    try:
        app(prog_name="pumice")
    except PumiceError as error:
        sys.exit(f"Error: {error}")
