"""Tables and data. Whatever came from the cluster or a file is printed as text, never obeyed."""

import json
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pumice.api.text import plain
from pumice.cli.options import Format

T = TypeVar("T")
Columns = Mapping[str, Callable[[T], object]]
"""Each heading, with how to get its cell from a row."""

_GAP = 2
_COLOURS = {
    **dict.fromkeys(("Running", "Open"), "green"),
    **dict.fromkeys(("Pending", "Restarting", "Closing", "Warning"), "yellow"),
    **dict.fromkeys(("Failed", "Error", "Aborted", "Terminated", "Closed"), "red"),
}
_COLOURED = ("Phase", "State", "Status", "Type")


def as_yaml(data: object) -> str:
    import yaml

    try:
        return yaml.safe_dump(data, sort_keys=False)
    except RecursionError:  # A tenant's object can be too deep for PyYAML, and JSON is YAML too.
        return json.dumps(data) + "\n"


def print_data(data: object, output: Format) -> None:
    print(json.dumps(data, indent=2) if output is Format.JSON else as_yaml(data).removesuffix("\n"))


def print_list(
    columns: Columns[T], rows: Sequence[T], output: Format | None, data: Callable[[T], dict[str, Any]]
) -> None:
    if output:
        print_data({"apiVersion": "v1", "kind": "List", "items": [data(row) for row in rows]}, output)
    elif rows:
        print_table(columns, rows)
    else:
        print("No resources found")


def print_table(columns: Columns[T], rows: Sequence[T], indent: int = 0) -> None:
    """No cell is blank, so that awk finds each column in its place."""
    lines = [list(columns), *([plain(cell(row)) or "<none>" for cell in columns.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if sys.stdout.isatty():
        _draw(lines, widths, indent)
        return
    for line in lines:
        print(" " * indent + (" " * _GAP).join(map(str.ljust, line, widths)).rstrip())


def _draw(lines: list[list[str]], widths: list[int], indent: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    headings, *rows = lines
    # Only the last column wraps: a name that is cut short or folded cannot be copied.
    needed = indent + sum(width + _GAP for width in widths[:-1]) + min(widths[-1], 20)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, no_wrap=heading != headings[-1], overflow="fold")
    for row in rows:
        cells = zip(headings, row, strict=True)
        table.add_row(*(Text(c, _COLOURS.get(c, "") if h in _COLOURED else "") for h, c in cells))
    console = Console(width=max(shutil.get_terminal_size().columns, needed))
    console.print(Padding.indent(table, indent))
