"""CSV as spreadsheets save it: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

from pumice.api.errors import PumiceError
from pumice.api.files import BadFile

T = TypeVar("T")

TABLES = (".csv", ".tsv")
MOST_ROWS = 500_000
_HEADER_WITHIN = 20
_SEPARATORS = ",;\t|"
_WHOLE = re.compile(r"[0-9]{1,15}([.,]00?)?|[0-9](\.[0-9]+)?[eE]\+?0?[0-9]")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    line: int
    cells: dict[str, str]
    """Those that are not empty, by column."""

    def get(self, column: str, parse: Callable[[str], T], default: T) -> T:
        return self.need(column, parse) if column in self.cells else default

    def need(self, column: str, parse: Callable[[str], T]) -> T:
        if column not in self.cells:
            raise self.error(f"{column} is missing")
        try:
            return parse(self.cells[column])
        except ValueError as error:
            raise self.error(f"{column}: {error}") from None

    def error(self, cause: str) -> BadFile:
        return BadFile(self.source, self.line, cause)


@dataclass(frozen=True, slots=True)
class Table:
    source: str
    line: int
    """The header's."""
    columns: tuple[str, ...]
    separator: str
    body: str

    def rows(self) -> Iterator[Row]:
        if max(self.body.count("\n"), self.body.count("\r")) > MOST_ROWS:
            raise PumiceError(f"{self.source} has more rows than the limit of {MOST_ROWS:,}")
        named = [column for column in self.columns if column]
        if len(set(named)) < len(named):
            twice = next(column for column in named if named.count(column) > 1)
            raise BadFile(self.source, self.line, f'the column "{twice}" appears twice')
        lines = io.StringIO(self.body, newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = self.line + 1
        try:
            for cells in reader:
                if row := self._row([cell.strip() for cell in cells], line):
                    yield row
                line = self.line + reader.line_num + 1
        except csv.Error as error:
            raise BadFile(self.source, line, f"not valid CSV: {error}") from None

    def _row(self, cells: list[str], line: int) -> Row | None:
        if not any(cells) or cells[0].startswith("#"):
            return None
        if len(cells) != len(self.columns):
            cause = f"the row has {len(cells)} cells and the header {len(self.columns)}"
            raise BadFile(self.source, line, cause)
        # Spreadsheets use semicolons where the comma is the decimal mark, and the point groups digits.
        if self.separator == ";" and (cell := next(filter(_THOUSANDS.fullmatch, cells), None)):
            cause = f"{cell} is ambiguous; write {cell.replace('.', '')}, or give it fewer decimals"
            raise BadFile(self.source, line, cause)
        return Row(self.source, line, {c: cell for c, cell in zip(self.columns, cells, strict=True) if cell})


def find_table(text: str, source: str, known: Collection[str]) -> Table | None:
    """The header is the first line that names two of the known columns."""
    head, end = io.StringIO(text[:65536], newline=""), 0
    for number, line in zip(range(1, _HEADER_WITHIN + 1), head, strict=False):
        end += len(line)
        for separator in "" if line.lstrip().startswith("#") else _SEPARATORS:
            cells = next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True), [])
            columns = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
            if sum(column in known for column in columns) >= 2:
                return Table(source, number, tuple(columns), separator, text[end:])
    return None


def whole_number(text: str) -> int:
    if not _WHOLE.fullmatch(text) or (number := float(text.replace(",", "."))) % 1:
        raise ValueError(f"{text[:40]!r} is not a whole number such as 0 or 1200")
    return int(number)
