"""Takes claims back from pods that were not bound after all. It goes by the API, so a crash is no bar."""

from pumice.api.effects import Patch, Read
from pumice.api.kubernetes.devices import CALLED_OFF, ResourceClaim
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key
from pumice.api.patches import patch_status
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

GRACE = 5.0
"""Time for a gang to resume with the devices that it has, and for a Binding in flight to land."""
_IDLE = (Status.BLOCKED, Status.PENDING, Status.PIPELINED)


class Sweeper:
    def __init__(self, state: State) -> None:
        self._state = state
        self._devices = state.devices
        self._suspects: dict[Key, None] = {}
        self._busy: set[Key] = set()
        self._running = False

    def watch(self, key: Key) -> None:
        """Keep an eye on the claim for as long as it is reserved for a pod without a node, or may soon be."""
        if key not in self._suspects and self._unsettled(key):
            self._suspects[key] = None
            if not self._running:
                self._running = True
                self._state.errands.start(self._rounds())

    def _rounds(self) -> Errand[None]:
        errands = self._state.errands
        try:
            while ripe := list(self._suspects):
                yield Until(lambda: False, errands.now + GRACE)
                for key in ripe:
                    if not self._unsettled(key):
                        del self._suspects[key]
                    elif key not in self._busy:
                        self._busy.add(key)
                        errands.start(self._sweep(key))
        finally:
            self._running = False

    def _unsettled(self, key: Key) -> bool:
        if not (claim := self._devices.claims.get(key)):
            return False
        return key in self._devices.written or key in self._devices.releasing or bool(self._unbound(claim))

    def _unbound(self, claim: ResourceClaim) -> list[Task]:
        tasks = (self._state.tasks.get(consumer.uid) for consumer in claim.status.reserved_for)
        return [task for task in tasks if task and not task.pod.spec.node_name]

    def _sweep(self, key: Key) -> Errand[None]:
        devices = self._devices
        try:
            if claim := devices.claims.get(key):
                yield from self._release(claim)
            in_doubt = key in devices.releasing or (key in devices.written and key not in devices.seated)
            if in_doubt and claim and devices.claims.get(key) is claim:
                notes = {CALLED_OFF: claim.metadata.resource_version}
                yield [Patch(claim, {"metadata": {"annotations": notes}}, guarded=True)]
        finally:
            self._busy.discard(key)

    def _release(self, claim: ResourceClaim) -> Errand[None]:
        idle = []
        for task in [task for task in self._unbound(claim) if task.status in _IDLE]:
            # The watch may be behind a Binding from before a restart.
            result = yield [Read(task.pod)]
            if not result.failure and not (isinstance(result.found, Pod) and result.found.spec.node_name):
                idle.append(task)
        leaving = {task.pod.uid for task in idle if task.status in _IDLE}
        if not leaving or self._devices.claims.get(claim.key) is not claim:
            return
        staying = [
            {"resource": each.resource, "name": each.name, "uid": each.uid, "apiGroup": each.api_group}
            for each in claim.status.reserved_for
            if each.uid not in leaving
        ]
        status: Json = {"reservedFor": staying or None}
        if not staying and claim.protected:
            status |= {"allocation": None, "devices": None}
        self._devices.releasing.add(claim.key)
        if not (yield [patch_status(claim, status)]).failure:
            yield Until(lambda: claim.key not in self._devices.releasing, self._state.errands.now + GRACE)
