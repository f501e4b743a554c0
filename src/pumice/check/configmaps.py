"""The configurations inside a ConfigMap, with lines that count from the top of the outer file."""

import re
from collections.abc import Iterator, Sequence

from pumice.api.files import BadFile
from pumice.api.yaml_values import Step
from pumice.check.findings import Finding, Severity, error
from pumice.controllers.descheduler.document import KIND
from pumice.inputs.objects import Found, objects_in

_CONFIGURATION = re.compile(
    rf"^\s*(actions|tiers) *:|[{{,]\s*\"?(actions|tiers)\"? *:|\b{KIND}\b", re.MULTILINE
)
_LITERAL_BLOCK = re.compile(r":\s+(&\S+\s+)?\|[-+0-9]*\s*(#.*)?$")


def is_scheduler_conf(found: Found) -> bool:
    return "kind" not in found.document and bool(found.document.keys() & {"actions", "tiers"})


def embedded(configmap: Found, lines: Sequence[str]) -> Iterator[Found | Finding]:
    """`lines` are those of the ConfigMap's file."""
    data = configmap.document.get("data")
    for key, text in data.items() if isinstance(data, dict) else ():
        named = "scheduler" in key and key.endswith(".conf")
        if isinstance(text, str) and _CONFIGURATION.search(text):
            yield from _entry(configmap, key, text, lines, named)
        elif named and isinstance(text, dict):
            yield error(configmap, ("data", key), f'{key} must be text: write "{key}: |"')


def _entry(
    configmap: Found, key: str, text: str, lines: Sequence[str], named: bool
) -> Iterator[Found | Finding]:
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
        for inner in objects_in(text, configmap.source):
            # Other programs have `actions` or `tiers` too.
            ours = named or (isinstance(inner.document.get("actions"), str) and "tiers" in inner.document)
            ours = ours or "allocate" in str(inner.document.get("actions"))
            if inner.document.get("kind") == KIND or (ours and is_scheduler_conf(inner)):
                yield moved(inner)
    except BadFile as problem:
        if named or "allocate" in text or KIND in text:
            yield Finding(configmap.source, outer(problem.line), Severity.ERROR, f"{key}: {problem.cause}")
