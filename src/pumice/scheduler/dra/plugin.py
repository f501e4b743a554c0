"""Filters nodes by claims, and writes a gang's allocations before its Bindings. It is always on."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from pumice.api.effects import Patch, Together
from pumice.api.kubernetes.devices import FINALIZER, Consumer, ResourceClaim
from pumice.api.meta import Json, Key
from pumice.api.patches import as_json, patch_status
from pumice.runtime.errands import Errand, Until
from pumice.scheduler.dra.filter import DeviceFilter
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.reasons import Blocker, Never, Reason, Refusal
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

if TYPE_CHECKING:
    from pumice.scheduler.placing.placement import Placement

_WATCH_PATIENCE = 30.0
_RETRY_AFTER_CONFLICT = 1.0
_RETRY = 20.0
"""Longer than a release takes, so that a gang that cannot be served does not sit on its devices."""


class DynamicResources:
    clearance_order: ClassVar[int] = 30

    def __init__(self, state: State) -> None:
        self._state = state
        self._devices = state.devices
        self._filter = DeviceFilter(state)

    def filter(self, task: Task) -> Sequence[Refusal]:
        return self._filter.refusals(task) if task.shape.spec.resource_claims else ()

    def steady(self, run: Sequence[Task]) -> bool:
        return not run[0].shape.spec.resource_claims

    def must_clear(self, gang: Gang, tasks: Sequence[Task]) -> bool:
        return any(task.shape.spec.resource_claims for task in tasks)

    def clear(self, gang: Gang, tasks: Sequence[Task], placement: "Placement") -> Errand[Blocker | None]:
        """A claim's finalizer and its status take a write each. What is left behind is the sweeper's."""
        users = [task for task in tasks if task.shape.spec.resource_claims]
        blocker = self._review(users)
        for writes in (self._finalizers, self._statuses):
            if not blocker and placement.tiers.grouping.ready(gang):
                blocker = (yield from self._write(writes, users)) or self._review(users)
        for task in _placed(users) if blocker else ():
            self._state.move(task, Status.PENDING)
        return blocker

    def _write(
        self, writes: Callable[[list[Task]], list[Patch]], users: list[Task]
    ) -> Errand[Blocker | None]:
        if not (patches := writes(users)):
            return None
        result = yield [Together(patches)]
        if failure := result.failure:
            assert isinstance(failure.request, Patch)
            cause = f'resourceclaim "{failure.request.target.name}" could not be updated: {failure.message}'
            return self._blocker(cause, _RETRY_AFTER_CONFLICT if failure.conflict else _RETRY)

        def seen() -> bool:
            return self._state.store.versions[ResourceClaim] >= result.versions[ResourceClaim]

        if not seen():
            yield Until(seen, self._state.errands.now + _WATCH_PATIENCE)
        return None if seen() else self._blocker("the watch on resourceclaims lags", _RETRY)

    def _finalizers(self, users: list[Task]) -> list[Patch]:
        return [
            Patch(claim, {"metadata": {"finalizers": [*claim.metadata.finalizers, FINALIZER]}}, guarded=True)
            for claim in map(self._devices.claims.__getitem__, self._by_claim(users))
            if not claim.status.allocation and not claim.protected
        ]

    def _statuses(self, users: list[Task]) -> list[Patch]:
        patches = []
        for key, tasks in self._by_claim(users).items():
            claim = self._devices.claims[key]
            known = {consumer.uid for consumer in claim.status.reserved_for}
            if new := [Consumer("pods", t.pod.name, t.pod.uid) for t in tasks if t.pod.uid not in known]:
                status: Json = {"reservedFor": [*claim.status.reserved_for, *new]}
                if not claim.status.allocation:
                    status["allocation"] = self._devices.plans[key]
                    self._devices.written.add(key)
                    self._devices.on_write(key)
                patches.append(patch_status(claim, as_json(status)))
        return patches

    def _by_claim(self, users: list[Task]) -> dict[Key, list[Task]]:
        found: dict[Key, list[Task]] = {}
        for task in _placed(users):
            for key in self._devices.keys(task):
                found.setdefault(key, []).append(task)
        return found

    def _review(self, users: list[Task]) -> Blocker | None:
        cause = next(filter(None, map(self._lost, _placed(users))), None)
        return self._blocker(cause, _RETRY_AFTER_CONFLICT) if cause else None

    def _lost(self, task: Task) -> str | None:
        """What has changed since the task was placed."""
        devices = self._devices
        if problem := devices.problem(task):
            return problem.message
        for claim in devices.claims_of(task):
            if not (allocation := devices.allocation(claim)):
                return f'resourceclaim "{claim.name}" lost its devices'
            selector = allocation.node_selector
            if selector and not selected(selector, self._state.nodes)[task.node]:
                return f'resourceclaim "{claim.name}" was allocated for another node'
            for device in () if claim.status.allocation else allocation.taken:
                n = devices.inventory.index.get(device)
                if n is None or devices.inventory.entries[n].obstacle or devices.holders[device] > 1:
                    return f"device {'/'.join(device)} is no longer available"
        return None

    def _blocker(self, cause: str, delay: float) -> Blocker:
        message = f"Allocating devices failed: {cause.removesuffix('.')}."
        return Blocker(Reason.ERROR, message, Never(), retry_at=self._state.errands.now + delay)


def _placed(tasks: list[Task]) -> list[Task]:
    return [task for task in tasks if task.status is Status.PLACED]
