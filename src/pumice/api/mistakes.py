"""What is wrong in a document, and where."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

FieldPath = tuple[str | int, ...]
"""The keys and positions that lead to a value, from the top of its document."""


class Mistake(NamedTuple):
    path: FieldPath
    message: str


class Mistakes(list[Mistake]):
    """Lets a parser go on past a mistake, to find the others."""

    def add(self, path: FieldPath, message: str) -> None:
        self.append(Mistake(path, message))

    @contextmanager
    def at(self, path: FieldPath, prefix: str = "") -> Iterator[None]:
        """A ValueError ends the block, and is noted."""
        try:
            yield
        except ValueError as error:
            self.add(path, f"{prefix}{error}")


def located(path: FieldPath, messages: Iterable[str]) -> Iterator[Mistake]:
    return (Mistake(path, message) for message in messages)


def spelt(path: FieldPath) -> str:
    """Such as `spec.tasks[0].name`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
