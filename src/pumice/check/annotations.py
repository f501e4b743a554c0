"""The labels and annotations of Pumice, Volcano and Koordinator that people write."""

import re
from collections.abc import Callable, Iterator

from pumice.api import keys
from pumice.api.errors import hint
from pumice.api.koordinator.coscheduling import bound_together, ignored_settings
from pumice.api.koordinator.reservation_use import WISHES, unreadable
from pumice.api.meta import Json, Object, ObjectMeta
from pumice.api.mistakes import FieldPath
from pumice.api.times import parse_duration, positive_duration
from pumice.api.volcano.cooldown import invalid_settings
from pumice.api.volcano.oversubscription import extra_amount
from pumice.api.volcano.resource_strategy import strategy_weights
from pumice.check.findings import Finding, error, warning
from pumice.check.spelling import meant
from pumice.controllers.budgets import budget_problem
from pumice.inputs.objects import Found

Rule = Callable[[str], str | None]
"""Says what a value should have been."""


def _one_of(*words: str, any_case: bool = False) -> Rule:
    def rule(text: str) -> str | None:
        if (text.strip().lower() if any_case else text) in words:
            return None
        return " or ".join(f'"{word}"' for word in words) + hint(text.lower(), words)

    return rule


def _whole(least: int = -(2**63), most: int = 2**63, words: str = "a whole number") -> Rule:
    return lambda text: (
        None if re.fullmatch(r"[+-]?[0-9]{1,19}", text) and least <= int(text) <= most else words
    )


def _truth(text: str) -> str | None:
    return (
        None
        if text.strip().lower() in ("1", "t", "0", "f")
        else _one_of("true", "false", any_case=True)(text)
    )


def _extra(unit: str) -> Rule:
    return lambda text: f"a plain number of {unit}" if extra_amount(text) is None else None


def _wait(text: str) -> str | None:
    return None if positive_duration(text) else "a duration above zero, such as 30m"


def _run_time(text: str) -> str | None:
    try:
        parse_duration("0" if text == "never" else text)
    except ValueError:
        return 'a duration such as 90s or 1h30m, or "never"'
    return None


_SWITCH, _SIZE = _one_of("true", "false"), _whole(1, words="a whole number of at least 1")
_RULES: dict[str, Rule] = {
    keys.PREEMPTABLE: _truth,
    keys.GROUP_MIN_MEMBER: _SIZE,
    **dict.fromkeys(
        (keys.GANG_MIN_AVAILABLE, keys.OLD_GANG_MIN_AVAILABLE),
        _whole(0, words="a whole number of at least 0"),
    ),
    keys.MIGRATE: _one_of("member", "gang", any_case=True),
    keys.TOPOLOGY_MODE: _one_of("hard", "soft", any_case=True),
    keys.NUMA_POLICY: _one_of("none", "best-effort", "restricted", "single-numa-node"),
    keys.STRATEGY_TYPE: _one_of("LeastAllocated", "MostAllocated"),
    keys.STRATEGY_WEIGHT: lambda text: 'JSON such as {"cpu": 2}' if strategy_weights(text) is None else None,
    keys.OVERSUBSCRIPTION_CPU: _extra("millicores"),
    keys.OVERSUBSCRIPTION_MEMORY: _extra("bytes"),
    keys.EXIT_CODE: _whole(0, 255, "a number from 0 to 255"),
    **dict.fromkeys(keys.SLA_WAITING_TIME, _wait),
    **dict.fromkeys((keys.RUN_FOR, keys.START_AFTER, keys.STOP_AFTER), _run_time),
    **dict.fromkeys(
        (keys.QUEUE_GATE, keys.HOLD, keys.RESERVATION_IGNORED, keys.PRE_ALLOCATION_REQUIRED), _SWITCH
    ),
    **dict.fromkeys(
        (keys.TASK_PRIORITY, keys.EVICTION_COST, keys.RESERVATION_ORDER, keys.KOORDINATOR_PRIORITY), _whole()
    ),
}
_BUDGETS = (keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE)
_WRITTEN = (
    *_RULES,
    *_BUDGETS,
    *WISHES,
    *(keys.GROUP_NAME, keys.QUEUE_ANNOTATION, keys.GANG_NAME, keys.TOPOLOGY_HIGHEST_TIER),
    *(keys.COOLDOWN_TIME, keys.MAX_COOLDOWN_TIMES, keys.HIERARCHY, keys.HIERARCHY_WEIGHTS),
    *(keys.NODE_GROUP, keys.NODE_GROUP_LIMITS, keys.TASK_AFFINITY, keys.TASK_ANTI_AFFINITY, keys.TASK_ORDER),
    keys.RESERVATION_RESTRICTED,
    *(keys.X_POD_GROUP, keys.SIGS_POD_GROUP, keys.OLD_GANG_NAME, keys.GANG_GROUPS, keys.GANG_MODE),
    *(keys.GANG_TOTAL_NUMBER, keys.GANG_WAITING_TIME, keys.GANG_MATCH_POLICY),
)
_KNOWN = {*_WRITTEN, *(value for name, value in vars(keys).items() if name.isupper())}


def check_annotations(found: Found, path: FieldPath, metadata: Json) -> Iterator[Finding]:
    for section in ("annotations", "labels"):
        for key, text in metadata.get(section, {}).items():
            place, alone = (*path, section, key), {key: text}
            if key in _RULES and (wanted := _RULES[key](text)):
                yield error(found, place, f"{key} is {text[:40]!r}, and must be {wanted}")
            elif key not in _KNOWN and (slip := meant(key, _WRITTEN, 0.92)):
                yield warning(found, place, f'unknown {section[:-1]} "{key}"; did you mean "{slip}"?')
            for problem in invalid_settings(Object(ObjectMeta(annotations=alone))):
                yield error(found, place, problem.removeprefix("Ignored "))
            if reason := unreadable(alone):
                yield error(found, place, reason)
    notes = metadata.get("annotations", {})
    for key, why in ignored_settings(notes):
        yield warning(found, (*path, "annotations", key), why)
    try:
        bound_together(notes, found.document.get("metadata", {}).get("namespace") or "")
    except ValueError as mistake:
        yield error(found, (*path, "annotations", keys.GANG_GROUPS), str(mistake))
    if budget := budget_problem(notes):
        yield error(found, (*path, "annotations", next(key for key in _BUDGETS if key in notes)), budget)
