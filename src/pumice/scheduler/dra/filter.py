"""Which nodes can meet a pod's claims, within its queue's caps on device classes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from pumice.api import keys
from pumice.api.kubernetes.devices import MOST_DEVICES, QUOTA_PREFIX, DeviceClaim
from pumice.scheduler.dra.inventory import Inventory
from pumice.scheduler.dra.search import Demand, GaveUp, by_class
from pumice.scheduler.filters.node_rules import selected
from pumice.scheduler.reasons import Reason, Refusal, Stage
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.nodes import Amounts, Mask
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task

_DEMANDS_KEPT = 64


@dataclass(slots=True)
class _Searched:
    """A node is searched again only once a device within its reach has been taken or freed."""

    demand: Demand
    versions: Amounts
    fits: Mask
    gave_up: Mask
    takes: dict[str, Amounts]
    """How many devices of each class the pod would get on each node."""


class DeviceFilter:
    def __init__(self, state: State) -> None:
        self._state = state
        self._devices = state.devices
        self._inventory: Inventory | None = None
        self._searched: dict[bytes, _Searched] = {}

    def refusals(self, task: Task) -> list[Refusal]:
        devices, nodes = self._devices, self._state.nodes
        if problem := devices.problem(task):
            return [Refusal(problem.message, nodes.present, Stage.PRE_FILTER, verdict=problem.reason)]
        reached, wanted = nodes.present, []
        for claim in devices.claims_of(task):
            if not (allocation := devices.allocation(claim)):
                wanted.append(claim.spec.devices)
            elif allocation.node_selector:
                reached = reached & selected(allocation.node_selector, nodes)
        refusals = list(self._unallocated(task, wanted)) if wanted else []
        # kube-scheduler tries to allocate first, and names one cause for a node.
        refusals.append(Refusal("resourceclaim not available on the node", ~reached, Stage.ALLOCATED_DEVICES))
        return refusals

    def _unallocated(self, task: Task, wanted: list[DeviceClaim]) -> Iterator[Refusal]:
        inventory, searched = self._devices.inventory, self._prepare(wanted)
        fits = self._fits(searched, inventory)
        unexplained = ~fits
        for option in (option for _, options in searched.demand.requests for option in options):
            selection = option.selection
            if selection.error and (failing := inventory.count(selection.failing & inventory.free) > 0).any():
                failure = f"Request {option.name}: {selection.error}."
                reason = "node(s) had a device on which a selector failed"
                yield Refusal(reason, failing & (fits | unexplained), Stage.DEVICES, failure=failure)
                fits, unexplained = fits & ~failing, unexplained & ~failing
            for obstacle, having in selection.obstacles.items():
                yield Refusal(f"node(s) had devices {obstacle}", unexplained & having, Stage.DEVICES)
                unexplained = unexplained & ~having
        gave_up = unexplained & searched.gave_up
        yield Refusal("timed out trying to allocate devices", gave_up, Stage.DEVICES)
        yield Refusal("cannot allocate all claims", unexplained & ~gave_up, Stage.DEVICES)
        if task.gang and self._state.quotas and self._state.quotas.caps_devices and fits.any():
            yield from self._over_quota(task.gang.queue, searched.takes, fits)

    def _prepare(self, wanted: list[DeviceClaim]) -> _Searched:
        inventory, size = self._devices.inventory, len(self._state.nodes)
        if inventory is not self._inventory or len(self._searched) > _DEMANDS_KEPT:
            self._inventory, self._searched = inventory, {}
        if (searched := self._searched.get(signature := msgspec.json.encode(wanted))) is None:
            demand = Demand(wanted, self._devices.classes, inventory)
            classes = [o.request.device_class_name for _, options in demand.requests for o in options]
            takes = {name: np.zeros(size, np.int64) for name in classes}
            searched = _Searched(demand, np.full(size, -1), np.zeros(size, bool), np.zeros(size, bool), takes)
            self._searched[signature] = searched
        return searched

    def _fits(self, searched: _Searched, inventory: Inventory) -> Mask:
        demand, enough = searched.demand, self._state.nodes.present
        for _, options in demand.requests:
            enough = enough & np.logical_or.reduce(
                [
                    inventory.count(o.selection.matching & inventory.free) >= max(o.request.count, 1)
                    for o in options
                ]
            )
        every = [option for _, options in demand.requests for option in options]
        if len(every) == 1 and not every[0].takes_all and not any(c.constraints for c in demand.claims):
            request = every[0].request
            searched.takes[request.device_class_name][:] = request.count
            return enough & (request.count <= MOST_DEVICES)
        for row in np.flatnonzero(enough & (searched.versions != inventory.versions)).tolist():
            try:
                picks, searched.gave_up[row] = demand.search(row), False
            except GaveUp:
                picks, searched.gave_up[row] = None, True
            searched.versions[row], searched.fits[row] = inventory.versions[row], picks is not None
            counts = by_class(picks or [])
            for name, column in searched.takes.items():
                column[row] = counts[name]
        return enough & searched.fits

    def _over_quota(self, queue: QueueState, takes: dict[str, Amounts], fits: Mask) -> Iterator[Refusal]:
        for capped in self._line(queue):
            for name, counts in takes.items():
                if (most := capped.capability.get(resource := QUOTA_PREFIX + name)) is None:
                    continue
                used = self._used(capped)[name]
                over = fits & (counts > max(most - used, 0))
                reason = f'queue "{capped.name}" has a capability of {most} {resource}'
                if (fits & ~over).any():
                    yield Refusal(f"node(s) would give too many devices: {reason}", over, Stage.DEVICES)
                    continue
                reason += f"; {used} {resource} is in use, and this needs {counts[fits].min()} {resource}"
                yield Refusal(reason, self._state.nodes.present, Stage.PRE_FILTER, verdict=Reason.QUOTA)

    def _used(self, top: QueueState) -> Counter[str]:
        queues = self._state.queues
        below = (used for name, used in self._devices.usage.items() if top in self._line(queues.get(name)))
        return sum(below, Counter[str]())

    def _line(self, queue: QueueState | None) -> list[QueueState]:
        """The queue, and its ancestors where queues form a tree."""
        tree = getattr(self._state.quotas, "switches", {}).get("enableHierarchy")
        line: list[QueueState] = []
        while queue and queue not in line:
            line.append(queue)
            parent = queue.object.spec.parent if queue.object else ""
            queue = self._state.queues.get(parent or keys.ROOT_QUEUE) if tree else None
        return line
