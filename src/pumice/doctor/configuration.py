"""Every problem of a scheduler configuration, and not only the first, which is all that the parser tells.

The file is rebuilt a piece at a time, and a piece that the parser refuses is reported and left out.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError
from pumice.api.meta import Json
from pumice.doctor.differences import SETTINGS
from pumice.doctor.findings import Finding, Severity
from pumice.doctor.reading import at
from pumice.scheduler.config import parse_config

_MOST_PIECES = 300
_EMPTY: Json = {"actions": "allocate"}


def check_configuration(text: str | bytes, source: str, severity: Severity) -> tuple[list[Finding], Any]:
    """The findings, and the file as it was parsed."""
    document, problems = None, []
    try:
        documents = parse_documents(text, source)
        document = documents[0] if len(documents) == 1 else None
        parse_config(text, source)
    except PumiceError as error:
        problems = [f"{source}: {problem}" for problem in _problems(document)] or [str(error)]
    fix = "Remove or correct it: Pumice refuses a configuration that it cannot follow in full."
    findings = [Finding(severity, "ConfigurationRefused", problem, fix) for problem in problems]
    if not problems:
        findings.append(Finding(Severity.OK, "ConfigurationAccepted", f"Pumice accepts {source}."))
    used = [*_actions(document), *at(document, "tiers", "plugins", "name")]
    fix = "None is needed, if that suits you. See docs/compatibility.md."
    for names, difference in SETTINGS.items():
        if name := next((name for name in names if name in used), None):
            findings.append(Finding(Severity.NOTE, "SettingDiffers", f'"{name}" differs: {difference}', fix))
    return findings, document


def _actions(document: Any) -> list[str]:
    names = (name.strip() for text in at(document, "actions") for name in str(text).split(","))
    return [name for name in names if name]


def _refusal(document: Json) -> str:
    try:
        parse_config(yaml.safe_dump(document, sort_keys=False), "")
    except PumiceError as error:
        return str(error).removeprefix(": ")
    return ""


def _problems(document: Any) -> list[str]:
    if not isinstance(document, dict) or yaml.safe_dump(document).count("\n") > _MOST_PIECES:
        return []
    problems = [_refusal({"actions": name}) for name in _actions(document)]
    if not (problems and isinstance(document["actions"], str)):
        problems.append(_refusal({"actions": document.get("actions")}))
    for key, value in document.items():
        if key == "configurations" and isinstance(value, list):
            for entry in value:
                problems += _entry(entry, key)[0]
        elif key == "tiers" and isinstance(value, list):
            problems += _tiers(value)
        elif key != "actions":
            problems.append(_refusal(_EMPTY | {key: value}))
    return list(dict.fromkeys(filter(None, problems)))


def _tiers(tiers: list[Any]) -> Iterator[str]:
    kept: list[Json] = []
    for tier in tiers:
        plugins = tier.get("plugins") if isinstance(tier, dict) else None
        yield _refusal(_EMPTY | {"tiers": [tier | {"plugins": []} if isinstance(plugins, list) else tier]})
        kept.append({"plugins": []})
        for plugin in plugins if isinstance(plugins, list) else ():
            problems, rest = _entry(plugin, "plugins")
            yield from problems
            kept[-1]["plugins"].append(rest)
            if clash := _refusal(_EMPTY | {"tiers": kept}):
                yield clash
                kept[-1]["plugins"].pop()


def _entry(entry: Any, place: str) -> tuple[list[str], Any]:
    """The problems of a plugin or of an action's arguments, and the entry without the keys at fault."""

    def refusal(part: Any) -> str:
        return _refusal(_EMPTY | ({"tiers": [{place: [part]}]} if place == "plugins" else {place: [part]}))

    problem = refusal(entry)
    problems = [problem]
    while problem and isinstance(entry, dict):
        # The key at fault is one that the message names, and without which the message changes.
        rests = (rest for key, rest in _without_each_key(entry) if str(key) in problem)
        if (rest := next((rest for rest in rests if refusal(rest) != problem), None)) is None:
            break
        entry, problem = rest, refusal(rest)
        problems.append(problem)
    return problems, entry


def _without_each_key(entry: Json) -> Iterator[tuple[str, Json]]:
    for key, value in entry.items():
        if key == "arguments" and isinstance(value, dict):
            for name in value:
                yield name, entry | {key: {other: value[other] for other in value if other != name}}
        elif key != "name":
            yield key, {other: entry[other] for other in entry if other != key}
