"""Pumice has no idle cycles, so a session is a burst of calls between onSessionOpen and onSessionClose."""

import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

import msgspec

from pumice.api import keys
from pumice.api.effects import ReadAll
from pumice.api.meta import Json
from pumice.runtime.errands import Errand, Turns, Until
from pumice.scheduler.plugins.extender.arguments import Verb
from pumice.scheduler.plugins.extender.caller import Caller, Failed
from pumice.scheduler.plugins.extender.payloads import Payloads
from pumice.scheduler.plugins.extender.replies import Reply
from pumice.scheduler.state.state import State

log = logging.getLogger(__name__)

_TASKS_PER_STEP = 2000


@dataclass(slots=True)
class _Session:
    users: int = 0
    opened: bool = False
    closing: bool = False
    failed: Failed | None = None


class Sessions:
    def __init__(self, state: State, caller: Caller, payloads: Payloads) -> None:
        self._state = state
        self._caller = caller
        self._payloads = payloads
        self._current: _Session | None = None
        self._reading = Turns(1)

    def join(self) -> Errand[AbstractContextManager[Failed | None]]:
        """Wait for an open session, which lasts until the block ends. It gives why no call can be made."""
        failed = yield from self._read_documents()
        while self._current and self._current.closing:
            yield Until(lambda: not (self._current and self._current.closing), math.inf)
        if not self._caller.has(Verb.OPEN, Verb.CLOSE):
            return self._use(_Session(users=1), failed)
        if not (session := self._current):
            session = self._current = _Session()
            self._state.errands.start(self._hold(session))
        session.users += 1
        try:
            if not session.opened:
                yield Until(lambda: session.opened, math.inf)
        except GeneratorExit:
            session.users -= 1
            raise
        return self._use(session, failed)

    @contextmanager
    def _use(self, session: _Session, failed: Failed | None) -> Iterator[Failed | None]:
        try:
            yield None if self._caller.ignorable else failed or session.failed
        finally:
            session.users -= 1

    def _hold(self, session: _Session) -> Errand[None]:
        try:
            yield from self._open_and_close(session)
        except Exception as error:
            why = f"{self._caller.name} cannot be asked: {type(error).__name__}; see Pumice's log."
            session.opened, session.failed = True, Failed(why)
            raise
        finally:
            self._current = None

    def _open_and_close(self, session: _Session) -> Errand[None]:
        caller, errands = self._caller, self._state.errands
        if caller.has(Verb.OPEN):
            snapshot = yield from self._snapshot()
            reply = yield from caller.ask(Verb.OPEN, lambda: snapshot, Reply, math.inf)
            session.failed = reply if isinstance(reply, Failed) else None
            snapshot.clear()
        session.opened = True
        yield Until(lambda: False, errands.now + self._state.period)
        session.closing = True
        yield Until(lambda: not session.users, math.inf)
        if caller.has(Verb.CLOSE):
            yield from caller.ask(Verb.CLOSE, dict, Reply, math.inf)

    def _snapshot(self) -> Errand[Json]:
        """Built over several steps on a large cluster, so that the core goes on deciding."""
        state, payloads = self._state, self._payloads
        jobs: Json = {}
        nodes: Json = {}
        parts = [
            (jobs, gang.key, gang.count(*gang.tasks), partial(payloads.job, gang, gang.group))
            for gang in state.gangs.values()
            if gang.group and not gang.reserves
        ]
        parts += [
            (nodes, node.name, len(state.nodes.tasks[row]), partial(payloads.node, row, node))
            for row, node in state.nodes
        ]
        work = 0
        for into, key, tasks, build in parts:
            try:
                into[key] = msgspec.Raw(msgspec.json.encode(build()))
            except Exception:
                log.exception("Left %s out of the extender's session", key)
            if (work := work + tasks + 1) > _TASKS_PER_STEP:
                work = 0
                yield Until(lambda: False, 0)
        revocable = (node.name for _, node in state.nodes if node.labels.get(keys.REVOCABLE_ZONE))
        namespaces = sorted({key.partition("/")[0] for key in jobs})
        return {
            "Jobs": jobs,
            "Nodes": nodes,
            "Queues": {name: payloads.queue(q, q.object) for name, q in state.queues.items() if q.object},
            "NamespaceInfo": {name: {"Name": name, "QuotaStatus": {}} for name in namespaces},
            "RevocableNodes": {name: nodes[name] for name in revocable if name in nodes},
            "NodeList": None,
        }

    def _read_documents(self) -> Errand[Failed | None]:
        documents = self._state.store.documents
        with (yield from self._reading.take()):
            for kind in list(documents.incomplete):
                documents.incomplete.pop(kind, None)
                try:
                    result = yield [ReadAll(kind)]
                except GeneratorExit:
                    documents.mark_incomplete(kind)
                    raise
                if result.failure:
                    documents.mark_incomplete(kind)
                    return Failed(f"{self._caller.name} cannot be asked: listing {kind.api.resource} failed.")
                for found, document in result.documents:
                    if (known := self._state.store[kind].get(found.key)) and known.uid == found.uid:
                        documents.put(kind, found, document)
        return None
