"""Reporting what is wrong with an object on that object."""

from collections.abc import Iterable, Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, Record
from pumice.api.meta import Key, Kind, Object
from pumice.runtime.store import Change, Store

_UNREADABLE = "Pumice cannot read this object: "
_TRIPPED = "Pumice failed on this object in {}: "


def report_problem(target: Object, problem: str | None) -> list[Effect]:
    """Keep `pumice.dev/problem` equal to the problem, with a warning whenever it changes."""
    if target.annotations.get(keys.PROBLEM) == problem:
        return []
    patch = Patch(target, {"metadata": {"annotations": {keys.PROBLEM: problem}}}, lane=Lane.REPORT)
    return [patch, Record(target, "Invalid", problem, warning=True)] if problem else [patch]


class UnreadableObjects:
    """Reports objects that do not decode or that trip a bug, and withdraws the report once they are read."""

    name = "pumice"
    kinds: tuple[Kind, ...] = ()

    def __init__(self, store: Store, components: Iterable[str] = ()) -> None:
        self._store = store
        self._tripped: dict[Key, str] = {}
        # Another process may run other components, and their reports are not this one's to withdraw.
        self._ours = (_UNREADABLE, *map(_TRIPPED.format, components))

    @staticmethod
    def key(kind: Kind, key: Key) -> Key:
        return f"{kind.api.resource} {key}"

    def tripped(self, change: Change[Any], component: str, error: Exception) -> Key:
        key = self.key(change.kind, change.latest.key)
        if change.new:
            self._tripped[key] = f"{_TRIPPED.format(component)}{type(error).__name__}. See its log."
        return key

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        """It sees each change before any other component does."""
        if self._tripped:
            self._tripped.pop(self.key(change.kind, change.latest.key), None)
        if change.new and change.new.annotations.get(keys.PROBLEM, "").startswith(self._ours):
            yield self.key(change.kind, change.new.key)

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        bug = self._tripped.get(key)
        resource, _, key = key.partition(" ")
        kind = next(kind for kind in self._store.versions if kind.api.resource == resource)
        if broken := self._store.unreadable.get((kind, key)):
            return report_problem(kind(metadata=broken.metadata), _UNREADABLE + broken.error)
        found = self._store[kind].get(key)
        if found and bug:
            # Another problem is left standing, or the two would overwrite each other for ever.
            free = found.annotations.get(keys.PROBLEM, bug).startswith(self._ours)
            return report_problem(found, bug) if free else []
        if found and found.annotations.get(keys.PROBLEM, "").startswith(self._ours):
            return report_problem(found, None)
        return []
