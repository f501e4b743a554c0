"""The annotations in which a gang says which of its tasks belong together, apart and first."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, combinations
from typing import NamedTuple

from pumice.api import keys
from pumice.api.errors import hint
from pumice.api.kubernetes.names import is_label_name
from pumice.api.meta import Object
from pumice.api.volcano.batch import Job

KEYS = (keys.TASK_AFFINITY, keys.TASK_ANTI_AFFINITY, keys.TASK_ORDER)
MOST_NAMES = 256
"""In one annotation, since every two of a list make a pair."""

Pairs = frozenset[frozenset[str]]
"""A set of one name pairs the pods of that task with each other."""


class TaskTopology(NamedTuple):
    together: Pairs
    apart: Pairs
    order: tuple[str, ...]


def task_topology(found: Object) -> TaskTopology | None:
    texts = [found.annotations.get(key, "") for key in KEYS]
    return _read(*texts) if any(texts) else None


def topology_mistakes(found: Object) -> Iterator[tuple[str, str]]:
    """Each annotation at fault, and what is ignored in it. Only a Job tells which tasks there are."""
    if not (topology := task_topology(found)):
        return
    tasks = [task.name for task in found.spec.tasks()] if isinstance(found, Job) else None
    for key in KEYS:
        text = found.annotations.get(key, "")
        if _too_long(text):
            yield key, f"{key}: it has more than {MOST_NAMES} names"
        lists = _lists(text)
        for names in [list(chain(*lists))] if key == keys.TASK_ORDER else lists:
            for name, count in Counter(names).items():
                if not is_label_name(name):
                    yield key, f'{name[:40]!r} in {key}: it is not a task name, as in "ps,worker"'
                elif tasks is not None and name not in tasks:
                    yield key, f'"{name}" in {key}: the Job has no such task{hint(name, tasks)}'
                elif count > 1:
                    yield key, f'a second "{name}" in {key}: a list names a task once'
    if both := sorted(map(sorted, topology.together & topology.apart)):
        key = keys.TASK_AFFINITY
        yield key, f'"{",".join(both[0])[:80]}" in {key}: the anti-affinity says the opposite'


@lru_cache(maxsize=256)
def _read(affinity: str, anti_affinity: str, order: str) -> TaskTopology:
    in_order = tuple(dict.fromkeys(chain(*_lists(order))))
    return TaskTopology(_pairs(affinity), _pairs(anti_affinity), in_order)


def _pairs(text: str) -> Pairs:
    lists = (list(dict.fromkeys(names)) for names in _lists(text))
    return frozenset(frozenset(pair) for names in lists for pair in combinations(names, min(len(names), 2)))


def _lists(text: str) -> list[list[str]]:
    parts = [] if _too_long(text) else text.split(";")
    return [names for part in parts if (names := list(filter(None, map(str.strip, part.split(",")))))]


def _too_long(text: str) -> bool:
    return text.count(",") + text.count(";") >= MOST_NAMES
