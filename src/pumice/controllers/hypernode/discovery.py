"""Keeps the HyperNodes of the source `label` equal to what node labels say."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from pumice.api.effects import Create, Delete, Effect, Failure, Patch, Request, Together, WakeAt
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Key
from pumice.api.volcano.topology import HyperNode
from pumice.controllers.hypernode.labels import Survey, is_discovered
from pumice.controllers.hypernode.settings import Settings
from pumice.controllers.hypernode.status import PAUSE
from pumice.runtime.store import Change, Store

EVERYTHING = "discovered HyperNodes"


class Discovery:
    name = "hypernode-controller/discovery"
    kinds = (HyperNode, Node)

    def __init__(self, store: Store) -> None:
        self.settings = Settings()
        self.conflicts: list[str] = []
        self._store = store
        self._next_pass = -math.inf

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if not self.settings.types:
            return
        old, new = change.old, change.new
        if not (old and new and old.labels == new.labels and (change.kind is Node or old.spec == new.spec)):
            yield EVERYTHING

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not self.settings.types:
            self.conflicts = []
            return []
        if now < self._next_pass:
            return [WakeAt(self._next_pass)]
        self._next_pass = now + PAUSE
        existing = self._store[HyperNode]
        survey = Survey(self._store[Node], existing)
        for stem, label_keys in self.settings.types.items():
            survey.add_tree(stem, label_keys)
        self.conflicts = survey.conflicts

        writes: list[Request] = []
        for name, wanted in survey.wanted.items():
            if not (found := existing.get(name)):
                writes.append(Create(HyperNode, msgspec.to_builtins(wanted)))
            elif found.spec != wanted.spec:
                writes.append(Patch(found, {"spec": msgspec.to_builtins(wanted.spec)}))
        kept = tuple(self.settings.skipped)
        for name, found in existing.items():
            stale = is_discovered(found) and name not in survey.wanted and not name.startswith(kept)
            if stale and not found.terminating:
                writes.append(Delete(found))
        return [Together(writes)] if writes else []
