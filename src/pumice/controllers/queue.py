"""Keeps the built-in queues in existence, and gives every queue a parent and a state."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Create, Effect, Failure, Patch
from pumice.api.meta import Json, Key
from pumice.api.scheduling import Queue
from pumice.runtime.store import Change, Store

_BUILT_IN: dict[str, Json] = {
    keys.ROOT_QUEUE: {"weight": 1, "reclaimable": False},
    keys.DEFAULT_QUEUE: {"weight": 1, "reclaimable": True, "parent": keys.ROOT_QUEUE},
}


class QueueController:
    name = "queue-controller"
    kinds = (Queue,)
    startup_keys = tuple(_BUILT_IN)

    def __init__(self, store: Store) -> None:
        self._store = store

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        yield change.latest.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        queue = self._store[Queue].get(key)
        if not queue:
            if key in _BUILT_IN and (Queue, key) not in self._store.unreadable:
                return [Create(Queue, {"metadata": {"name": key}, "spec": dict(_BUILT_IN[key])})]
            return []
        # Guarded, so that neither default overwrites a choice that the cache has not shown yet.
        if not queue.status.state:
            return [Patch(queue, {"status": {"state": "Open"}}, "status", guarded=True)]
        if not queue.spec.parent and key != keys.ROOT_QUEUE:
            return [Patch(queue, {"spec": {"parent": keys.ROOT_QUEUE}}, guarded=True)]
        return []
