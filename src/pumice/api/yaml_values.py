"""YAML as Kubernetes reads it, within limits on nesting and aliases. Keys and timestamps stay text."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from pumice.api.files import BadFile

MOST_ALIASED = 2_000_000
"""How many values a file's aliases may add. Every 32 characters of a text count as one more."""
DEEPEST = 100

TOO_DEEP = f"nested more than {DEEPEST} levels deep"
_TAG = "tag:yaml.org,2002:"
_SCALARS = yaml.SafeLoader("")

Step = str | int
Lines = dict[int, dict[Step, int]]
"""The line of each key or item, by the `id` of its mapping or list."""


def yaml_documents(text: str, source: str, lines: Lines | None) -> list[tuple[Any, int]]:
    """Each document that is not empty, with its first line."""
    content = text.encode(errors="surrogatepass")
    try:
        return list(_Builder(content, lines).documents())
    except yaml.MarkedYAMLError as error:
        # libyaml puts the end of the file on a line of its own.
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(content.splitlines()))
        tabbed = b"".join(content.split(b"\n", line)[line - 1 : line]).lstrip(b" ").startswith(b"\t")
        advice = "; indent with spaces, not tabs" if tabbed and "character" in str(error.problem) else ""
        raise BadFile(source, line, f"not valid YAML: {error.problem}{advice}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadFile(source, line, f"not valid YAML: {error.reason}") from None


class _Builder:
    """Values straight from libyaml's events. Its own composer overflows the C stack on deep nesting."""

    def __init__(self, content: bytes, lines: Lines | None) -> None:
        self._next: Any = yaml.CSafeLoader(content).get_event
        self._lines = lines
        self._anchors: dict[str, tuple[Any, int, int] | None] = {}
        """Each one's value, size and height; None until it ends."""
        self._size = self._aliased = self._deepest = 0
        self._merged: list[Any] = []

    def documents(self) -> Iterator[tuple[Any, int]]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                if (document := self._value(first := self._next(), 0)) is not None:
                    yield document, first.start_mark.line + 1

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._content(event, depth)
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        self._anchors[event.anchor] = None
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _problem(f'found undefined alias "{event.anchor}"', event)
        if not (anchored := self._anchors[event.anchor]):
            raise _problem(f"an alias inside its own anchor is {TOO_DEEP}", event)
        value, size, height = anchored
        self._size += size
        self._aliased += size
        if self._aliased > MOST_ALIASED:
            raise _problem(f"its aliases expand to more than {MOST_ALIASED:,} values", event)
        self._descend(depth + height, event)
        return value

    def _descend(self, depth: int, event: Any) -> None:
        if depth > DEEPEST:
            raise _problem(TOO_DEEP, event)
        self._deepest = max(depth, self._deepest)

    def _content(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._size += 1 + len(event.value) // 32
            try:
                return _scalar(event.value, event.tag) if event.implicit[0] or event.tag else event.value
            except yaml.MarkedYAMLError as error:
                raise _problem(str(error.problem), event) from None
            except (ValueError, LookupError):
                cause = "a value does not suit its !!tag" if event.tag else "a number is too long"
                raise _problem(cause, event) from None
        self._size += 1
        if depth >= self._deepest:
            self._descend(depth + 1, event)
        if event.tag not in (None, "!", _TAG + "map", _TAG + "seq"):
            raise _problem(f"could not determine a constructor for the tag {event.tag!r}", event)
        return self._mapping(depth + 1) if type(event) is yaml.MappingStartEvent else self._list(depth + 1)

    def _list(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = None if self._lines is None else self._lines.setdefault(id(items), {})
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            if lines is not None:
                lines[len(items)] = event.start_mark.line + 1
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: list[Any] = []
        lines = None if self._lines is None else self._lines.setdefault(id(mapping), {})
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is yaml.ScalarEvent and event.anchor is None:
                key = event.value
                self._size += 1 + len(key) // 32
            elif not isinstance(key := self._value(event, depth), str):
                raise _problem("a key must be text; is this a template that was not rendered?", event)
            if key in mapping:
                raise _problem(f'the key "{key}" appears twice', event)
            value = self._value(self._next(), depth)
            if key == "<<":
                others = value if isinstance(value, list) else [value]
                inherited += others
                if not all(isinstance(other, dict) for other in others):
                    raise _problem("<< takes a mapping or a list of them", event)
                self._merged.append(value)  # Kept alive, so that its id is not used again.
                continue
            mapping[key] = value
            if lines is not None:
                lines[key] = event.start_mark.line + 1
        for other in inherited:
            for key, value in other.items():
                mapping.setdefault(key, value)
        return mapping


@lru_cache(maxsize=4096)
def _scalar(text: str, tag: str | None) -> Any:
    if tag in (None, "!"):
        # Unlike PyYAML, Kubernetes does not take 1:30 for a number.
        tag = _TAG + "str" if ":" in text else _SCALARS.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag.removeprefix(_TAG) in ("str", "timestamp", "binary", "value", "merge"):
        return text
    if tag == _TAG + "float" and not math.isfinite(_SCALARS.construct_yaml_float(yaml.ScalarNode(tag, text))):
        return text  # JSON has no such number, and would write null.
    if tag.removeprefix(_TAG) not in ("null", "bool", "int", "float"):
        raise yaml.MarkedYAMLError(problem=f"could not determine a constructor for the tag {tag!r}")
    return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, text))


def _problem(message: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark)
