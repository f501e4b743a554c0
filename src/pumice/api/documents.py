"""YAML and JSON files, as people save them. Keys and timestamps are text, as they are in JSON."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from pumice.api.errors import PumiceError

MOST_ALIASED = 2_000_000
"""How many values a file's aliases may add. Every 32 characters of a text count as one more."""
DEEPEST = 100

_TOO_DEEP = f"nested more than {DEEPEST} levels deep"
_TAG = "tag:yaml.org,2002:"
_SCALARS = yaml.SafeLoader("")
_CONTENT = re.compile(r"\S")

Step = str | int
Lines = dict[int, dict[Step, int]]
"""The line of each key or item, by the `id` of its mapping or list."""


class BadFile(PumiceError):
    def __init__(self, source: str, line: int, cause: str) -> None:
        super().__init__(f"{source}, line {line}: {cause}")
        self.source, self.line, self.cause = source, line, cause


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise PumiceError(f"cannot read {path}: {error.strerror}") from None


def read_stream(file: BinaryIO, source: str, limit: int) -> bytes:
    if len(content := file.read(limit + 1)) > limit:
        raise PumiceError(f"{source} is larger than the limit of {limit // 2**20} MiB")
    return content


def decode_text(content: bytes, source: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(source, line, "not valid text; save the file as UTF-8") from None


def parse_documents(text: str | bytes, source: str) -> list[Any]:
    """The documents that are not empty."""
    return Parsed(text, source).documents


class Parsed:
    """A file's documents. Lines are found by a second pass, when one is first asked for."""

    def __init__(self, text: str | bytes, source: str) -> None:
        self.source = source
        self._text = text if isinstance(text, str) else decode_text(text, source)
        self._spans: list[tuple[int, int]] = []
        self.documents = self._parse()

    def line_of(self, index: int, path: Sequence[Step] = ()) -> int:
        """The line of a field in a document, or of as much of its path as exists."""
        value, line, offset, lines = self._located[index]
        for step in path:
            if step not in lines.get(id(value), ()):
                break
            line, value = offset + lines[id(value)][step], value[step]
        return line

    def _parse(self) -> list[Any]:
        not_json = None
        if self._text[:4096].lstrip().startswith(("{", "[")):
            try:
                return list(self._json())
            except json.JSONDecodeError as error:
                not_json = BadFile(self.source, error.lineno, f"not valid JSON: {error.msg}")
            self._spans = []
        try:
            return [document for document, _ in _yaml(self._text, self.source, None)]
        except BadFile as error:
            # Whichever parser came further has understood the file.
            raise (not_json if not_json and not_json.line >= error.line else error) from None

    def _json(self) -> Iterator[Any]:
        """kubectl and jq print one document after another, with nothing between them."""
        decoder, end = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=str), 0
        while start := _CONTENT.search(self._text, end):
            try:
                document, end = decoder.raw_decode(self._text, start.start())
                _check_depth(document)
            except json.JSONDecodeError:
                raise
            except (ValueError, RecursionError) as error:
                # These come without a place. In a lone document, the YAML parser then finds it.
                cause = _TOO_DEEP if isinstance(error, RecursionError) else str(error).partition(";")[0]
                raise json.JSONDecodeError(cause, self._text, start.start()) from None
            if document is not None:
                self._spans.append((start.start(), end))
                yield document

    @cached_property
    def _located(self) -> list[tuple[Any, int, int, Lines]]:
        lines: Lines = {}
        if not self._spans:
            return [(value, line, 0, lines) for value, line in _yaml(self._text, self.source, lines)]
        located, offset, before = [], 0, 0
        for start, end in self._spans:
            offset, before, lines = offset + self._text.count("\n", before, start), start, {}
            try:
                # JSON is YAML, but for some escapes, which have no bearing on lines.
                [(value, _)] = _yaml(self._text[start:end].replace("\\ud", "\\u0"), self.source, lines)
            except BadFile:
                value = None
            located.append((value, offset + 1, offset, lines))
        return located


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'the key "{key}" appears twice')
    return mapping


def _check_depth(document: Any) -> None:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(DEEPEST):
        if not level:
            return
        parts = (whole.values() if type(whole) is dict else whole for whole in level)
        level = [part for each in parts for part in each if type(part) is dict or type(part) is list]
    if level:
        raise ValueError(_TOO_DEEP)


def _yaml(text: str, source: str, lines: Lines | None) -> list[tuple[Any, int]]:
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
            raise _problem(f"an alias inside its own anchor is {_TOO_DEEP}", event)
        value, size, height = anchored
        self._size += size
        self._aliased += size
        if self._aliased > MOST_ALIASED:
            raise _problem(f"its aliases expand to more than {MOST_ALIASED:,} values", event)
        self._descend(depth + height, event)
        return value

    def _descend(self, depth: int, event: Any) -> None:
        if depth > DEEPEST:
            raise _problem(_TOO_DEEP, event)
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
