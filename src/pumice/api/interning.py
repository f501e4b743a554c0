"""One copy of each equal part of decoded objects. The pods of a workload differ in little but their names."""

import sys
from typing import Any

import msgspec
from msgspec.structs import force_setattr

_LARGEST_PART = 4096
"""In bytes, so that the parts that await a sweep take little room."""
_FEWEST_TO_SWEEP = 2048

_encode = msgspec.json.encode
"""MessagePack would refuse an integer beyond 64 bits, which a quantity may be."""


class _Table:
    def __init__(self) -> None:
        self.parts: dict[int, Any] = {}
        """By the hash of their encoding, since a dict has no hash of its own."""
        self.sweep_at = _FEWEST_TO_SWEEP

    def sweep(self) -> None:
        """Drop the parts of objects that are gone. Dicts, tuples and strings take no weak reference."""
        parts = self.parts.copy()
        # The two tables hold a reference each, and so does the call.
        self.parts = {key: parts[key] for key in parts if sys.getrefcount(parts[key]) > 3}
        self.sweep_at = max(2 * len(self.parts), _FEWEST_TO_SWEEP)


_table = _Table()


def interned(part: Any) -> Any:
    """An equal value, which other objects may hold too. Nobody may change it."""
    if len(encoded := _encode(part)) > _LARGEST_PART:
        return part
    if (known := _table.parts.get(key := hash(encoded))) == part:
        return known
    if len(_table.parts) >= _table.sweep_at:
        _table.sweep()
    _table.parts[key] = part
    return part


def intern_words(struct: msgspec.Struct, *names: str) -> None:
    """Quicker, for strings of which there are few: Python 3.12 keeps these for good."""
    for name in names:
        force_setattr(struct, name, sys.intern(getattr(struct, name)))


def intern_fields(struct: msgspec.Struct, *names: str) -> None:
    for name in names:
        if (part := getattr(struct, name)) is not None and part != ():
            force_setattr(struct, name, interned(part))
