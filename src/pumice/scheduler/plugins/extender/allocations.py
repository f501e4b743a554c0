"""The placements that the extender has agreed to, so that it hears of each one that is undone."""

import math
from collections.abc import Iterable
from functools import partial

from pumice.api.meta import Json
from pumice.runtime.errands import Errand, Turns, Until
from pumice.scheduler.plugins.extender.arguments import Verb
from pumice.scheduler.plugins.extender.caller import Caller, Failed, quoted
from pumice.scheduler.plugins.extender.payloads import PENDING, Payloads
from pumice.scheduler.plugins.extender.replies import EventReply, Reply
from pumice.scheduler.plugins.extender.sessions import Sessions
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Status, Task

_UNDECIDED = (Status.PLACED, Status.BINDING)


class Allocations:
    def __init__(self, state: State, caller: Caller, payloads: Payloads, sessions: Sessions) -> None:
        self.nodes: dict[Task, str] = {}
        self.turns = Turns(1)
        """One gang at a time, since the extender's answers may depend on what it has agreed to."""
        self._state = state
        self._caller = caller
        self._payloads = payloads
        self._sessions = sessions
        self._watched: dict[Task, None] = {}
        self._watching = False

    def await_predecessors(self) -> Errand[None]:
        """Or the deallocations that a reload causes would undo the same pods' new allocations."""
        if not (deallocating := self._state.deallocating) <= {self}:
            yield Until(lambda: deallocating <= {self}, math.inf)

    def make(self, task: Task, since: float) -> Errand[str | None]:
        """Returns why not. A refused placement stays on record, since it is undone like any other."""
        caller = self._caller
        node = self.nodes[task] = self._state.nodes.names[task.node]
        if not caller.has(Verb.ALLOCATE):
            return None
        body = {"task": self._payloads.task(task, node)}
        reply = yield from caller.ask(Verb.ALLOCATE, lambda: body, EventReply, since)
        if isinstance(reply, Failed):
            return None if caller.ignorable else reply.message
        if reply.error_message:
            return f'{caller.name} refused to allocate pod "{task.pod.name}": {quoted(reply.error_message)}.'
        return None

    def undo(self, tasks: Iterable[Task], since: float) -> Errand[None]:
        for task in reversed(list(tasks)):
            self._watched.pop(task, None)
            if (node := self.nodes.pop(task, None)) and self._caller.has(Verb.DEALLOCATE):
                yield from self._caller.ask(Verb.DEALLOCATE, partial(self._undone, task, node), Reply, since)

    def watch(self, tasks: Iterable[Task]) -> None:
        """Until they are bound, another plugin, the API server or a reload may still undo these."""
        self._watched.update((task, None) for task in tasks if task in self.nodes)
        if self._watched and not self._watching:
            self._watching = True
            self._state.errands.start(self._watch())

    def _watch(self) -> Errand[None]:
        try:
            yield from self._follow()
        finally:
            self._watching = False

    def _follow(self) -> Errand[None]:
        while self._watched:
            undone = []
            for task in [task for task in self._watched if task.status not in _UNDECIDED]:
                if task.status in STARTED or task.pod.spec.node_name:
                    del self._watched[task], self.nodes[task]
                else:
                    undone.append(task)
            if undone:
                since = self._state.errands.now
                self._state.deallocating.add(self)
                try:
                    with (yield from self._sessions.join()), (yield from self.turns.take()):
                        yield from self.undo((task for task in undone if task in self._watched), since)
                finally:
                    self._state.deallocating.discard(self)
            else:
                yield Until(self._any_decided, math.inf)

    def _any_decided(self) -> bool:
        return not self._watched or any(task.status not in _UNDECIDED for task in self._watched)

    def _undone(self, task: Task, node: str) -> Json:
        return {"task": {**self._payloads.task(task, node), "Status": PENDING}}
