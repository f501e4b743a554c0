"""Medians and ranges, as the rows of a Markdown table."""

from collections.abc import Iterable
from statistics import median


def spread(values: Iterable[float], digits: int = 0) -> str:
    found = list(values)
    low, middle, high = (f"{value:,.{digits}f}" for value in (min(found), median(found), max(found)))
    return middle if low == high else f"{middle} ({low}–{high})"


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
