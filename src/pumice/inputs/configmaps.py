"""The configurations inside a ConfigMap, with lines that count from the top of the outer file."""

import re
from collections.abc import Iterator, Sequence

from pumice.api.files import BadFile
from pumice.api.yaml_values import Step
from pumice.inputs.objects import Found, objects_in

_SCHEDULER_KEYS = re.compile(r"^\s*(actions|tiers) *:|[{,]\s*\"?(actions|tiers)\"? *:", re.MULTILINE)
_LITERAL_BLOCK = re.compile(r":\s+(&\S+\s+)?\|[-+0-9]*\s*(#.*)?$")


def is_scheduler_conf(found: Found) -> bool:
    return "kind" not in found.document and bool(found.document.keys() & {"actions", "tiers"})


def embedded(configmap: Found, lines: Sequence[str], kinds: Sequence[str] = ()) -> Iterator[Found | BadFile]:
    """Scheduler configurations, and documents of these kinds. `lines` are those of the ConfigMap's file."""
    data = configmap.document.get("data")
    for key, text in data.items() if isinstance(data, dict) else ():
        named = "scheduler" in key and key.endswith(".conf")
        if not isinstance(text, str):
            if named and isinstance(text, dict):
                yield configmap.error(f'{key} must be text: write "{key}: |"', ("data", key))
            continue
        names_a_kind = any(re.search(rf"\b{kind}\b", text) for kind in kinds)
        if not (names_a_kind or _SCHEDULER_KEYS.search(text)):
            continue
        try:
            for inner in _documents(configmap, key, lines):
                if inner.document.get("kind") in kinds or _is_for_the_scheduler(inner, named):
                    yield inner
        except BadFile as problem:
            if named or names_a_kind or "allocate" in text:
                yield problem


def _is_for_the_scheduler(inner: Found, named: bool) -> bool:
    """Other programs have `actions` or `tiers` too."""
    actions = inner.document.get("actions")
    has_both = isinstance(actions, str) and "tiers" in inner.document
    return is_scheduler_conf(inner) and (named or has_both or "allocate" in str(actions))


def _documents(configmap: Found, key: str, lines: Sequence[str]) -> Iterator[Found]:
    top = configmap.line_of(("data", key))
    # Only a literal block keeps its lines. Any other form of text is told at its key.
    literal = _LITERAL_BLOCK.search(lines[top - 1]) if top <= len(lines) else None

    def outer(line: int) -> int:
        return top + line if literal else top

    def moved(inner: Found) -> Found:
        def line_of(path: Sequence[Step]) -> int:
            return outer(inner.line_of(path))

        return Found(inner.document, configmap.source, line_of)

    try:
        yield from map(moved, objects_in(configmap.document["data"][key], configmap.source))
    except BadFile as problem:
        raise BadFile(configmap.source, outer(problem.line), f"{key}: {problem.cause}") from None
