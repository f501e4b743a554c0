"""Keeps the built-in queues in existence, and each queue's defaults, state and report up to date."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Create, Effect, Failure, Patch
from pumice.api.meta import Json, Key
from pumice.api.volcano import queue_checks
from pumice.api.volcano.bus import Command
from pumice.api.volcano.queue_tree import QueueTree, parent_of
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.controllers.commands import dismiss, names_an_object
from pumice.controllers.queue.states import States
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

_BUILT_IN: dict[str, Json] = {
    keys.ROOT_QUEUE: {"weight": 1, "reclaimable": False},
    keys.DEFAULT_QUEUE: {"weight": 1, "reclaimable": True, "parent": keys.ROOT_QUEUE},
}
_MOST_PROBLEMS = 10


class QueueController:
    name = "queue-controller"
    kinds = (Queue, PodGroup, Command)

    def __init__(self, store: Store, default: str = keys.DEFAULT_QUEUE) -> None:
        self._built_in = _BUILT_IN | {default: _BUILT_IN.get(default, _BUILT_IN[keys.DEFAULT_QUEUE])}
        self.startup_keys = tuple(self._built_in)
        self._store = store
        self._tree = QueueTree(store[Queue], store.index(Queue, parent_of).__getitem__)
        self._annotated = store.index(Queue, lambda queue: keys.HIERARCHY in queue.annotations or None)
        self._groups = store.index(PodGroup, _queue_of)
        self._running = store.index(PodGroup, _queue_while_running)
        self._commands = store.index(Command, _target)

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        versions = [found for found in (change.old, change.new) if found]
        if change.kind is PodGroup:
            # Of its groups, a queue asks only whether there are any, and whether any run.
            for name in map(_queue_of, versions):
                if len(self._groups[name]) <= 1 or self._tree.children(name):
                    yield name
        elif change.kind is Command:
            for name in filter(None, map(_target, versions)):
                yield from (name, *self._relatives(name))
        # The scheduler rewrites status.allocated all the time, and that concerns nothing here.
        elif len(versions) == 1 or _essence(versions[0]) != _essence(versions[1]):
            yield change.latest.key
            yield from self._tree.descendants(change.latest.name)
            for queue in versions:
                yield from (above.name for above in self._tree.ancestors(queue))
                if keys.HIERARCHY in queue.annotations:
                    yield from self._annotated[True]

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        command = min(self._commands[key].values(), key=lambda command: command.order, default=None)
        if not (queue := self._store[Queue].get(key)):
            return self._absent(key, command)
        states = States(queue, self._tree, in_use=bool(self._groups[key]))
        effects = states.obey(command) if command and self._has_turn(command) else states.settle()
        return effects or _defaults(queue) or report_problem(queue, self._problem(queue))

    def _absent(self, name: str, command: Command | None) -> list[Effect]:
        if (Queue, name) in self._store.unreadable:
            return dismiss(command, f"Queue {name} cannot be read") if command else []
        if name in self._built_in:
            return [Create(Queue, {"metadata": {"name": name}, "spec": dict(self._built_in[name])})]
        if command:
            return [ConfirmGone(Queue.named("", name)), *dismiss(command, f"Queue {name} does not exist")]
        return []

    def _relatives(self, name: str) -> list[str]:
        queue = self._store[Queue].get(name)
        above = self._tree.ancestors(queue) if queue else []
        return [*(each.name for each in above), *self._tree.descendants(name)]

    def _has_turn(self, command: Command) -> bool:
        """A script may open a parent and then its child, faster than either is obeyed."""
        relatives = self._relatives(command.target.name)
        return all(
            command.order <= other.order for name in relatives for other in self._commands[name].values()
        )

    def _problem(self, queue: Queue) -> str | None:
        found = "; ".join(islice(self._problems(queue), _MOST_PROBLEMS))
        return f'Queue "{queue.name}" is invalid: {found}.' if found else None

    def _problems(self, queue: Queue) -> Iterator[str]:
        found = queue_checks.mistakes(queue, self._tree, self._annotated[True].values())
        yield from (mistake.message for mistake in found)
        if queue.status.state not in ("Open", "Closing", "Closed"):
            yield f"its state {queue.status.state[:40]} admits nothing, and must be Open or Closed"
        if self._running[queue.name] and self._tree.children(queue.name):
            yield "it has both children and running PodGroups of its own"


def _defaults(queue: Queue) -> list[Effect]:
    """Guarded, so that no default overwrites a choice that the cache has not shown yet."""
    body: Json = {}
    if not queue.spec.parent and queue.name != keys.ROOT_QUEUE:
        body["spec"] = {"parent": keys.ROOT_QUEUE}
    path, weights = queue_checks.hierarchy_of(queue)
    if path != queue.annotations.get(keys.HIERARCHY, ""):
        body["metadata"] = {"annotations": {keys.HIERARCHY: path, keys.HIERARCHY_WEIGHTS: weights}}
    return [Patch(queue, body, guarded=True)] if body else []


def _essence(queue: Queue) -> object:
    return queue.spec, queue.status.state, queue.annotations


def _queue_of(group: PodGroup) -> str:
    return group.spec.queue or keys.DEFAULT_QUEUE


def _queue_while_running(group: PodGroup) -> str | None:
    return _queue_of(group) if group.status.phase in ("Running", "Unknown") else None


def _target(command: Command) -> Key | None:
    wanted = command.is_for(Queue) and names_an_object(command) and not command.terminating
    return command.target.name if wanted else None
