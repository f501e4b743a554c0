"""Follows claims, slices and classes, and wakes the gangs that they may help."""

from collections.abc import Iterable
from typing import Any

from pumice.api.kubernetes.devices import DeviceClass, ResourceClaim, ResourceSlice
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.runtime.store import Change
from pumice.scheduler.dra.sweeper import Sweeper
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.waitlist import Waitlist


class DeviceIntake:
    kinds = (DeviceClass, ResourceSlice, ResourceClaim)

    def __init__(self, state: State, waitlist: Waitlist) -> None:
        self._state = state
        self._devices = state.devices
        self._waitlist = waitlist
        self._sweeper = Sweeper(state)
        state.devices.on_write = self._sweeper.watch

    def observe(self, change: Change[Any]) -> bool:
        """Tells whether there may be more devices to be had."""
        devices, latest = self._devices, change.latest
        if change.kind is Pod:
            if latest.spec.resource_claims and (task := self._state.tasks.get(latest.uid)):
                devices.moved(task)
                if (
                    change.old
                    and change.old.status.resource_claim_statuses != latest.status.resource_claim_statuses
                ):
                    self._wake([task])
                self._watch(devices.keys(task))
        elif change.kind is ResourceClaim:
            freed = devices.claim_changed(latest.key)
            self._wake(devices.users.get(latest.key, ()))
            self._watch([latest.key])
            return freed
        elif change.kind in self.kinds and not (change.old and change.new and change.old.spec == latest.spec):
            devices.supply_changed()
            return bool(devices.users)
        return False

    def _watch(self, keys: list[Key]) -> None:
        for key in keys:
            self._sweeper.watch(key)

    def _wake(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.gang and task.status in (Status.PENDING, Status.PIPELINED):
                blocker = self._waitlist.blockers.get(task.gang)
                # The writes of a failed try must not start the next one.
                if not (blocker and blocker.retry_at and blocker.reason is Reason.ERROR):
                    self._state.woken[task.gang] = None
