"""JSON from tenants. The API server stores 10,000 levels of nesting, and Python's stack holds 1,000."""

import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_DEEPEST = 100
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def decode_json(document: bytes | str | msgspec.Raw, type: type[T]) -> T:
    """A document that would overflow the stack is read with null in place of its deepest parts."""
    try:
        return msgspec.json.decode(document, type=type)
    except RecursionError:
        text = document.encode() if isinstance(document, str) else bytes(document)
        return msgspec.json.decode(_pruned(text), type=type)


def shallow(document: dict[str, Any]) -> dict[str, Any]:
    """With null in place of its deepest parts: one that could be read may yet be too deep to walk."""
    text = msgspec.json.encode(document)
    if text.count(b"[") + text.count(b"{") < _DEEPEST:
        return document
    return msgspec.json.decode(_pruned(text), type=dict[str, Any])


def _pruned(text: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in (b"[", b"{"):
            if (depth := depth + 1) == _DEEPEST:
                kept += [text[start : token.start()], b"null"]
                start = len(text)
        elif token[0] in (b"]", b"}"):
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    return b"".join(kept) + text[start:]
