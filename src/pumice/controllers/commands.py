"""Removes the Commands that no controller will obey."""

from collections.abc import Iterator
from typing import Any

from pumice.api.effects import Delete, Effect, Failure, Record
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.meta import Key
from pumice.api.volcano.batch import Job
from pumice.api.volcano.bus import Command
from pumice.api.volcano.scheduling import Queue
from pumice.runtime.store import Change, Store

_TARGETS = (Job, Queue)


class StrayCommands:
    name = "command-controller"
    kinds = (Command,)

    def __init__(self, store: Store) -> None:
        self._store = store

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        yield change.latest.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not (command := self._store[Command].get(key)) or command.terminating:
            return []
        if not any(command.is_for(kind) for kind in _TARGETS):
            kinds = " or ".join(f"a {kind.api.kind} of {kind.api.api_version}" for kind in _TARGETS)
            return dismiss(command, f"its target is not {kinds}")
        return [] if names_an_object(command) else dismiss(command, "its target has no valid name")


def names_an_object(command: Command) -> bool:
    return is_subdomain(command.target.name)


def dismiss(command: Command, why: str) -> list[Effect]:
    return [Delete(command), Record(command, "CommandIgnored", f"Ignored, because {why}", warning=True)]
