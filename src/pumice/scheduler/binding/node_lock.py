"""The node lock. A device plugin cannot tell whose container it serves, so it is sent one pod at a time."""

import logging
from collections.abc import Callable
from datetime import datetime
from weakref import WeakValueDictionary

from pumice.api.effects import Bind, Failure, Patch
from pumice.api.kubernetes.node import Node
from pumice.api.times import format_time
from pumice.api.volcano.cards import Sharing
from pumice.runtime.errands import Errand, Turns, Until
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

log = logging.getLogger(__name__)

LOCKS = {Sharing.VGPU: "hamivgpu", Sharing.MEMORY: "gpu"}
"""The node annotation that holds the time of locking. The device plugin removes it."""
_EXPIRY = 300.0
_ABANDONED = 30.0
"""A lock is left over from a crash if no pod has followed it to the node by then."""
_RETRY = 1.0


class NodeLocks:
    def __init__(
        self, state: State, send: Callable[[Task], None], refuse: Callable[[Task, Failure, float], None]
    ) -> None:
        self._state = state
        self._nodes = state.store[Node]
        self._send = send
        self._refuse = refuse
        self._turns: WeakValueDictionary[str, Turns] = WeakValueDictionary()

    def bind(self, task: Task, name: str, lock: str) -> Errand[None]:
        """The task is BINDING meanwhile, and so keeps its cards."""
        errands, row = self._state.errands, task.node

        def still(*statuses: Status) -> bool:
            return task.node == row and task.status in statuses

        turns = self._turns.setdefault(name, Turns(1))
        with (yield from turns.take()):
            stamp = None
            try:
                stamp = yield from self._take(task, name, lock, lambda: still(Status.BINDING))
                if stamp and still(Status.BINDING):
                    self._send(task)
            except Exception as error:
                # It goes on to unlock, or each of its tries would keep other pods off the node.
                log.exception("Could not bind %s", task.pod.key)
                bug = f"{type(error).__name__}; see Pumice's log"
                self._refuse(task, Failure(Bind(task.pod, name), 500, bug), errands.now)
            if not stamp:
                return
            yield Until(
                lambda: self._held(name, lock) != stamp or not still(Status.BINDING, Status.BOUND),
                errands.now + _EXPIRY,
            )
            # The plugin will not unlock for a pod that was refused, has gone or runs already.
            while self._held(name, lock) == stamp:
                node = self._nodes[name]
                failure = (yield [_patch(node, lock, None)]).failure
                yield self._until_changed(node, _RETRY)
                if not (failure and (failure.conflict or failure.in_doubt)):
                    return

    def _take(self, task: Task, name: str, lock: str, wanted: Callable[[], bool]) -> Errand[str | None]:
        errands, doubtful = self._state.errands, set[str]()
        while wanted():
            if not (node := self._nodes.get(name)):
                gone = Failure(_patch(Node.named("", name), lock, None), 404, "the node is gone")
                self._refuse(task, gone, errands.now)
                break
            if (held := node.annotations.get(lock)) in doubtful:
                return held
            neighbours = self._state.nodes.tasks[task.node]
            starting = any(other.shape.ask and other.status is Status.BOUND for other in neighbours)
            if held and abs(errands.now - _locked_at(held)) < (_EXPIRY if starting else _ABANDONED):
                yield self._until_changed(node, _RETRY)
                continue
            stamp = format_time(errands.now)
            failure = (yield [_patch(node, lock, stamp)]).failure
            if failure and not (failure.conflict or failure.in_doubt):
                self._refuse(task, failure, errands.now)
                break
            if failure and failure.in_doubt:
                doubtful.add(stamp)
            yield self._until_changed(node, _RETRY if failure else _EXPIRY)
            if not failure:
                return stamp
        return None

    def _held(self, name: str, lock: str) -> str | None:
        return node.annotations.get(lock) if (node := self._nodes.get(name)) else None

    def _until_changed(self, node: Node, patience: float) -> Until:
        return Until(lambda: self._nodes.get(node.name) is not node, self._state.errands.now + patience)


def _patch(node: Node, lock: str, stamp: str | None) -> Patch:
    return Patch(node, {"metadata": {"annotations": {lock: stamp}}}, guarded=True)


def _locked_at(stamp: str) -> float:
    """A lock that cannot be read has expired."""
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return 0.0
