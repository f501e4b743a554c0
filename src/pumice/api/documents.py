"""The documents of a YAML or JSON file, and the line of each field."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pumice.api.files import BadFile, decode_text
from pumice.api.yaml_values import DEEPEST, TOO_DEEP, Lines, Step, yaml_documents

_CONTENT = re.compile(r"\S")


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
            return [document for document, _ in yaml_documents(self._text, self.source, None)]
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
                cause = TOO_DEEP if isinstance(error, RecursionError) else str(error).partition(";")[0]
                raise json.JSONDecodeError(cause, self._text, start.start()) from None
            if document is not None:
                self._spans.append((start.start(), end))
                yield document

    @cached_property
    def _located(self) -> list[tuple[Any, int, int, Lines]]:
        lines: Lines = {}
        if not self._spans:
            return [(value, line, 0, lines) for value, line in yaml_documents(self._text, self.source, lines)]
        located, offset, before = [], 0, 0
        for start, end in self._spans:
            offset, before, lines = offset + self._text.count("\n", before, start), start, {}
            try:
                # JSON is YAML, but for some escapes, which have no bearing on lines.
                [(value, _)] = yaml_documents(
                    self._text[start:end].replace("\\ud", "\\u0"), self.source, lines
                )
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
        raise ValueError(TOO_DEEP)
