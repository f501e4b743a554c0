"""Groups of commands that start quickly, and fail as vcctl's do."""

from typing import Any

import typer
from typer.core import TyperGroup

from pumice.api.errors import PumiceError
from pumice.api.text import plain

FAILURE = 255


class QuickGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        # Typer imports pydantic to check any default but a bool, which doubles the time to a command's help.
        if option := super().get_help_option(ctx):
            option.default = False
        return option


class _Group(QuickGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except PumiceError as error:
            # On standard output, where scripts written for vcctl look for it.
            print(plain(f"Failed to {ctx.invoked_subcommand} {ctx.info_name}: {error}"))
            raise typer.Exit(FAILURE) from None


def group(noun: str, summary: str) -> typer.Typer:
    return typer.Typer(name=noun, help=summary, cls=_Group, no_args_is_help=True, rich_markup_mode=None)
