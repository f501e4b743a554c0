"""Users' regular expressions over names. RE2 has Go's syntax, and takes time linear in the text."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

MAX_PATTERN_LENGTH = 4096
MAX_INSTRUCTIONS = 2000
_PATTERNS_PER_PASS = 128
"""So many patterns of the largest size fit the memory of one automaton."""


def _options(megabytes: int) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = megabytes << 20
    return options


@lru_cache(maxsize=4096)
def pattern_problem(pattern: str) -> str | None:
    import re2

    if not 0 < len(pattern) <= MAX_PATTERN_LENGTH:
        return f"must have 1 to {MAX_PATTERN_LENGTH} characters"
    try:
        size = re2.compile(pattern, _options(1)).programsize
    except re2.error as error:
        return f"is no regular expression of RE2: {error.args[0].decode(errors='replace')[:200]}"
    if size > MAX_INSTRUCTIONS:
        return f"is too complex: {size} instructions, of at most {MAX_INSTRUCTIONS}"
    return None


def search(patterns: Iterable[str], names: Collection[str]) -> dict[str, list[str]]:
    """The names in which each sound pattern is found. One pass over a name tries many patterns."""
    found: dict[str, list[str]] = {pattern: [] for pattern in patterns}
    ordered = sorted(found)
    for start in range(0, len(ordered), _PATTERNS_PER_PASS):
        batch = ordered[start : start + _PATTERNS_PER_PASS]
        matching = _matcher(tuple(batch))
        for name in names:
            for index in matching(name) or ():
                found[batch[index]].append(name)
    return found


@lru_cache(maxsize=16)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], list[int] | None]:
    """It remembers its answers, so a slow pattern is paid for once and not at each change of a node."""
    import re2

    automaton = re2.Set.SearchSet(_options(64))
    for pattern in patterns:
        automaton.Add(pattern)
    automaton.Compile()
    return lru_cache(maxsize=2**15)(automaton.Match)
