"""Reporting what is wrong with an object on that object."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, Record
from pumice.api.meta import Key, Kind, Object
from pumice.runtime.store import Change, Store

_UNREADABLE = "Pumice cannot read this object: "


def report_problem(target: Object, problem: str | None) -> list[Effect]:
    """Keep `pumice.dev/problem` equal to the problem, with a warning whenever it changes."""
    if target.annotations.get(keys.PROBLEM) == problem:
        return []
    patch = Patch(target, {"metadata": {"annotations": {keys.PROBLEM: problem}}}, lane=Lane.REPORT)
    return [patch, Record(target, "Invalid", problem, warning=True)] if problem else [patch]


class UnreadableObjects:
    """Reports objects that do not decode, and withdraws the report once they do."""

    name = "pumice"
    kinds: tuple[Kind, ...] = ()

    def __init__(self, store: Store) -> None:
        self._store = store

    @staticmethod
    def key(kind: Kind, key: Key) -> Key:
        return f"{kind.api.resource} {key}"

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if change.new and change.new.annotations.get(keys.PROBLEM, "").startswith(_UNREADABLE):
            yield self.key(change.kind, change.new.key)

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        resource, _, key = key.partition(" ")
        kind = next(kind for kind in self._store.versions if kind.api.resource == resource)
        if broken := self._store.unreadable.get((kind, key)):
            return report_problem(kind(metadata=broken.metadata), _UNREADABLE + broken.error)
        found = self._store[kind].get(key)
        if found and found.annotations.get(keys.PROBLEM, "").startswith(_UNREADABLE):
            return report_problem(found, None)
        return []
