"""Opening and closing. Each call makes one guarded write, in an order that a crash can interrupt anywhere."""

from dataclasses import dataclass

from pumice.api import keys
from pumice.api.effects import Delete, Effect, Patch, Record
from pumice.api.patches import patch_status
from pumice.api.volcano.bus import Command
from pumice.api.volcano.queue_tree import QueueTree
from pumice.api.volcano.scheduling import Queue

_OPEN, _CLOSE = "OpenQueue", "CloseQueue"


@dataclass(frozen=True, slots=True)
class States:
    queue: Queue
    tree: QueueTree
    in_use: bool
    """Some PodGroup names the queue, finished or not."""

    def settle(self) -> list[Effect]:
        """Follow the ancestors and the PodGroups, whoever wrote the state."""
        queue, state = self.queue, self.queue.status.state
        if queue.name == keys.ROOT_QUEUE and not queue.open:
            return self._become("Open", "root never closes", warning=True)
        if closer := self._closer():
            if queue.open and not _marked(queue):
                return [self._mark("true")]
            if queue.open:
                return self._close(f"its ancestor {closer.name} is closed")
        elif _marked(queue) and queue.open:
            return [self._mark("false")]
        elif _marked(queue) and (above := self.tree.ancestors(queue)) and above[0].open:
            return self._become("Open", f"its parent {above[0].name} is open")
        if not state:
            return [self._write("Open")]
        if state == "Closing" and not self.in_use:
            return self._become("Closed", "no PodGroup is left")
        return []

    def obey(self, command: Command) -> list[Effect]:
        """The Command goes only when the cache shows its outcome, so the next one starts from that."""
        queue, why = self.queue, f"Command {command.name} asked for it"
        if command.action == _CLOSE:
            if queue.name == keys.ROOT_QUEUE:
                return self._ignore(command, "root never closes")
            if _marked(queue):
                return [self._mark("false")]  # From now on it stays closed when its parent opens.
            if not _closed(queue):
                return self._close(why)
        elif command.action == _OPEN:
            if closer := self._closer():
                return self._ignore(command, f"its ancestor {closer.name} is closed")
            if any(map(_closed, self.tree.ancestors(queue))):
                return self.settle()  # An ancestor is about to reopen.
            if queue.status.state != "Open":
                return self._become("Open", why)
        else:
            return self._ignore(command, f"a Queue takes only {_OPEN} and {_CLOSE}")
        # The write changes nothing, and fails if the Command only looks fulfilled because the cache lags.
        return [self._write(queue.status.state), Delete(command)]

    def _closer(self) -> Queue | None:
        """The nearest ancestor that is closed and will not reopen by itself."""
        line = self.tree.ancestors(self.queue)
        for above, its_parent in zip(line, [*line[1:], None], strict=False):
            follows = _marked(above) and its_parent and (its_parent.open or _closed(its_parent))
            if _closed(above) and not follows:
                return above
        return None

    def _close(self, why: str) -> list[Effect]:
        return self._become("Closing" if self.in_use else "Closed", why)

    def _become(self, state: str, why: str, warning: bool = False) -> list[Effect]:
        reason = _OPEN if state == "Open" else _CLOSE
        return [self._write(state), Record(self.queue, reason, f"The queue is {state}: {why}", warning)]

    def _write(self, state: str) -> Patch:
        return patch_status(self.queue, {"state": state})

    def _mark(self, value: str) -> Patch:
        return Patch(self.queue, {"metadata": {"annotations": {keys.CLOSED_BY_PARENT: value}}}, guarded=True)

    def _ignore(self, command: Command, why: str) -> list[Effect]:
        message = f"Ignored action {command.action[:40]} of Command {command.name}: {why}"
        return [Delete(command), Record(self.queue, "CommandIgnored", message, warning=True)]


def _closed(queue: Queue) -> bool:
    return queue.status.state in ("Closing", "Closed") and queue.name != keys.ROOT_QUEUE


def _marked(queue: Queue) -> bool:
    return queue.annotations.get(keys.CLOSED_BY_PARENT) == "true"
