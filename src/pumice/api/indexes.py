"""Sets of pod indexes. They are bit masks, so a question about 5,000 pods is one operation."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

MOST_PODS = 100_000
"""In one Job. Every index is below it."""

_RUN = re.compile("1+")


class Indexes:
    """Immutable. Spelt as an Indexed Job's `completedIndexes` is: `0-3,7`."""

    __slots__ = ("_bits",)

    def __init__(self, bits: int = 0) -> None:
        self._bits = bits

    @staticmethod
    def of(index: int) -> "Indexes":
        return _shared(1 << index)

    @staticmethod
    def between(start: int, stop: int) -> "Indexes":
        return _shared((1 << stop) - (1 << start))

    @staticmethod
    def parse(text: str) -> "Indexes":
        found = NONE
        for part in filter(None, text.split(",")):
            first, _, last = part.partition("-")
            if not 0 <= int(first) <= int(last or first) < MOST_PODS:
                raise ValueError(f"{part!r} is not a range of pod indexes")
            found |= Indexes.between(int(first), int(last or first) + 1)
        return found

    def __or__(self, other: "Indexes") -> "Indexes":
        return _shared(self._bits | other._bits) if other._bits else self

    def __and__(self, other: "Indexes") -> "Indexes":
        return _shared(self._bits & other._bits) if self._bits else self

    def __sub__(self, other: "Indexes") -> "Indexes":
        return _shared(self._bits & ~other._bits) if self._bits and other._bits else self

    def __bool__(self) -> bool:
        return self._bits != 0

    def __len__(self) -> int:
        return self._bits.bit_count()

    def __contains__(self, index: int) -> bool:
        return bool(self._bits >> index & 1)

    def __iter__(self) -> Iterator[int]:
        return (index for run in self._runs() for index in range(*run))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Indexes) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __repr__(self) -> str:
        return ",".join(f"{a}-{b - 1}" if b - a > 1 else str(a) for a, b in self._runs())

    def _runs(self) -> Iterator[tuple[int, int]]:
        return (run.span() for run in _RUN.finditer(f"{self._bits:b}"[::-1]))


NONE = Indexes()
_shared = lru_cache(maxsize=256)(Indexes)
"""Most Jobs are small, so the same few sets come up again and again."""


def encode_record(record: msgspec.Struct) -> str:
    """JSON for a record that holds `Indexes`."""
    return msgspec.json.encode(record, enc_hook=repr).decode()


def decode_record(text: str, type: type[T]) -> T:
    """Raises ValueError."""

    def parse(_: Any, value: Any) -> Indexes:
        return Indexes.parse(str(value))

    try:
        return msgspec.json.decode(text, type=type, dec_hook=parse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
