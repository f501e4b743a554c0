"""Warns of a pod whose disruption budget annotations Volcano's webhook would refuse."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

_PREFIX = "The pod's disruption budget is invalid: "
_BUDGET = re.compile(r"\+?0*(?:[1-9][0-9]{0,8}|[1-9][0-9]?%)")


class BudgetWarnings:
    name = "podgroup-controller/budgets"
    kinds = (Pod,)

    def __init__(self, store: Store, scheduler_names: Collection[str]) -> None:
        self._store = store
        self._scheduler_names = scheduler_names

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        notes = change.latest.annotations
        if keys.JDB_MIN_AVAILABLE in notes or keys.JDB_MAX_UNAVAILABLE in notes or keys.PROBLEM in notes:
            yield change.latest.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        pod = self._store[Pod].get(key)
        if not pod or pod.spec.scheduler_name not in self._scheduler_names:
            return []
        # Joining a group clears the annotation, and any other problem matters more than this one.
        ours = pod.annotations.get(keys.PROBLEM, _PREFIX).startswith(_PREFIX)
        problem = budget_problem(pod.annotations)
        return report_problem(pod, problem) if ours and pod.annotations.get(keys.GROUP_NAME) else []


def budget_problem(annotations: Mapping[str, str]) -> str | None:
    given = [key for key in (keys.JDB_MIN_AVAILABLE, keys.JDB_MAX_UNAVAILABLE) if key in annotations]
    if len(given) > 1:
        return f"{_PREFIX}set only one of {' and '.join(given)}."
    if given and not _BUDGET.fullmatch(annotations[given[0]]):
        return f"{_PREFIX}{given[0]} must be a positive integer, or a percentage from 1% to 99%."
    return None
