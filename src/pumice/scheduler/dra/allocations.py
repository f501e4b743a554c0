"""Which claim has which device, on the API server or only in a plan. `State.move` keeps it in step."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from pumice.api.kubernetes.devices import (
    MOST_CONSUMERS,
    Allocation,
    DeviceClass,
    DeviceId,
    ResourceClaim,
    ResourceSlice,
)
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, key_of
from pumice.runtime.store import Store
from pumice.scheduler.dra.inventory import Inventory
from pumice.scheduler.dra.search import Demand, GaveUp
from pumice.scheduler.reasons import Reason
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.tasks import NOWHERE, Status, Task


class Problem(NamedTuple):
    message: str
    reason: Reason = Reason.UNRESOLVABLE


class DeviceAllocations:
    def __init__(self, store: Store, nodes: Nodes) -> None:
        self.claims = store[ResourceClaim]
        self.classes = store[DeviceClass]
        self.users: dict[Key, dict[Task, None]] = {}
        """The tasks that name a claim, whether or not it exists."""
        self.seated: dict[Key, dict[Task, None]] = {}
        """Those of them that have a node."""
        self.plans: dict[Key, Allocation] = {}
        """Allocations that the watch does not show."""
        self.written: set[Key] = set()
        """A guarded write may have landed, or still may. The plan stands until the claim's version moves."""
        self.releasing: set[Key] = set()
        """The same, for a write that takes reservations back."""
        self.on_write: Callable[[Key], None] = lambda key: None
        self.holders = Counter[DeviceId]()
        self.usage: dict[str, Counter[str]] = defaultdict(Counter)
        """Devices by queue and class. A shared claim counts once, for its first pod."""
        self._slices = store[ResourceSlice]
        self._nodes = nodes
        self._inventory: Inventory | None = None
        self._epoch = -1
        self._keys: dict[Task, list[Key]] = {}
        self._rows: dict[Task, int] = {}
        self._booked: dict[Key, Allocation] = {}
        self._charged: dict[Key, tuple[str, Counter[str]]] = {}
        self._earlier: dict[Task, dict[int, dict[Key, Allocation]]] = {}

    @property
    def inventory(self) -> Inventory:
        if not self._inventory or self._epoch != self._nodes.epoch:
            self._epoch = self._nodes.epoch
            self._inventory = Inventory(self._slices.values(), self._nodes, self.holders)
            self._earlier.clear()
        return self._inventory

    def supply_changed(self) -> None:
        self._inventory = None

    def keys(self, task: Task) -> list[Key]:
        return self._keys.get(task, [])

    def claims_of(self, task: Task) -> list[ResourceClaim]:
        """Only for a task that has no `problem`."""
        return [self.claims[key] for key in _keys(task.pod)]

    def allocation(self, claim: ResourceClaim) -> Allocation | None:
        return claim.status.allocation or self.plans.get(claim.key)

    def kind(self, task: Task) -> Hashable:
        """Equal for tasks of one shape whose claims the same nodes would meet."""
        if not task.shape.spec.resource_claims:
            return None
        return self.problem(task) or (
            task.gang and task.gang.queue.name,
            *(c.key if self.allocation(c) else msgspec.json.encode(c.spec) for c in self.claims_of(task)),
        )

    def problem(self, task: Task) -> Problem | None:
        """Why no node would do, in kube-scheduler's words where it has some."""
        return next(self._problems(task), None)

    def moved(self, task: Task) -> None:
        """Bring the books in line, after the task has moved or has learnt the names of its claims."""
        keys = [] if task.status in (Status.ABSENT, Status.VACANT) else _keys(task.pod)
        row, before = task.node if keys else NOWHERE, self.keys(task)
        if (keys, row) == (before, self._rows.get(task, NOWHERE)):
            return
        for key in before:
            for books in (self.users, self.seated):
                books.get(key, {}).pop(task, None)
                if not books.get(key, True):
                    del books[key]
            self._book(key)
        if not keys:
            del self._keys[task], self._rows[task]
            self._earlier.pop(task, None)
            return
        self._keys[task], self._rows[task] = keys, row
        if task.status in (Status.PLACED, Status.PIPELINED) and not self.problem(task):
            self.plans |= self._plan(task)
        for key in keys:
            self.users.setdefault(key, {})[task] = None
            if row != NOWHERE:
                self.seated.setdefault(key, {})[task] = None
            self._book(key)

    def claim_changed(self, key: Key) -> bool:
        """Tells whether a device came free."""
        self.written.discard(key)
        self.releasing.discard(key)
        if not (claim := self.claims.get(key)) or claim.status.allocation:
            self.plans.pop(key, None)
            for task in self.users.get(key, ()):
                self._earlier.pop(task, None)
        had = self._booked.get(key)
        self._book(key)
        return bool(had and any(device not in self.holders for device in had.taken))

    def _plan(self, task: Task) -> dict[Key, Allocation]:
        if not (claims := {c.key: c.spec.devices for c in self.claims_of(task) if not self.allocation(c)}):
            return {}
        inventory, earlier = self.inventory, self._earlier.setdefault(task, {})
        # An undo must bring back the very devices, or the undoing of other tasks could find theirs taken.
        plans = earlier.get(task.node, {})
        if plans.keys() == claims.keys() and not any(
            d in self.holders for p in plans.values() for d in p.taken
        ):
            return plans
        demand = Demand(list(claims.values()), self.classes, inventory)
        with suppress(GaveUp):
            if (picks := demand.search(task.node)) is not None:
                allocations = demand.allocations(picks, self._nodes.names[task.node])
                earlier[task.node] = dict(zip(claims, allocations, strict=True))
                return earlier[task.node]
        return {}

    def _book(self, key: Key) -> None:
        if key not in self.seated and key not in self.written:
            self.plans.pop(key, None)
        claim = self.claims.get(key)
        new, old = self.allocation(claim) if claim else None, self._booked.pop(key, None)
        if new:
            self._booked[key] = new
        for allocation, sign in ((old, -1), (new, 1)) if old is not new else ():
            for device in allocation.taken if allocation else ():
                self.holders[device] += sign
                if not self.holders[device]:
                    del self.holders[device]
                if self._inventory:
                    self._inventory.mark(device, free=device not in self.holders)
        if charged := self._charged.pop(key, None):
            self.usage[charged[0]] -= charged[1]
        if claim and new and (gang := next((t.gang for t in self.seated.get(key, ()) if t.gang), None)):
            requests = claim.spec.devices.requests
            classes = {
                name: r.device_class_name for each in requests for name, r in each.alternatives.items()
            }
            counts = Counter(classes.get(r.request, "") for r in new.devices.results if not r.admin_access)
            self._charged[key] = gang.queue.name, counts
            self.usage[gang.queue.name] += counts

    def _problems(self, task: Task) -> Iterator[Problem]:
        pod, claims = task.pod, []
        if isinstance(pod, StandIn):
            yield Problem("a Reservation cannot hold resource claims", Reason.UNSUPPORTED)
        for name, generated in _names(pod):
            if name is None:
                yield Problem(f'pod "{pod.key}": ResourceClaim not created yet')
            elif not (claim := self.claims.get(key := key_of(pod.namespace, name))):
                yield Problem(f'could not find ResourceClaim "{key}"')
            elif claim.terminating:
                yield Problem(f'resourceclaim "{name}" is being deleted')
            elif generated and not (claim.controller and claim.controller.uid == pod.uid):
                yield Problem(f"ResourceClaim {key} was not created for pod {pod.key} (pod is not owner)")
            else:
                claims.append(claim)
        for claim in claims:
            reserved, seated = claim.status.reserved_for, self.seated.get(claim.key, ())
            if claim.key in self.releasing:
                yield Problem(f'resourceclaim "{claim.name}" is being released')
            if len(reserved) + len(seated) >= MOST_CONSUMERS:
                consumers = {pod.uid, *(each.uid for each in reserved), *(each.pod.uid for each in seated)}
                if len(consumers) > MOST_CONSUMERS:
                    yield Problem("resourceclaim in use")
            if not claim.status.allocation:
                yield from self._unallocatable(claim)

    def _unallocatable(self, claim: ResourceClaim) -> Iterator[Problem]:
        features = [
            "distinctAttribute" for each in claim.spec.devices.constraints if not each.match_attribute
        ]
        for request in claim.spec.devices.requests:
            if not request.alternatives:
                features.append("an unknown request type")
            for name, each in request.alternatives.items():
                if each.device_class_name not in self.classes:
                    yield Problem(f"request {name}: device class {each.device_class_name} does not exist")
                if each.admin_access:
                    features.append("admin access")
                if each.capacity:
                    features.append("consumable capacity")
                if each.allocation_mode not in ("ExactCount", "All"):
                    features.append(f"allocationMode {each.allocation_mode}")
        for feature in features:
            message = f'resourceclaim "{claim.name}" uses {feature}, which Pumice does not support'
            yield Problem(message, Reason.UNSUPPORTED)


def _names(pod: Pod) -> Iterator[tuple[str | None, bool]]:
    """Each claim's name, if it has one yet, and whether it comes from a template."""
    generated = {status.name: status.resource_claim_name for status in pod.status.resource_claim_statuses}
    for use in pod.spec.resource_claims:
        if use.resource_claim_name:
            yield use.resource_claim_name, False
        elif (name := generated.get(use.name)) != "":  # An entry without a name says that none is needed.
            yield name, True


def _keys(pod: Pod) -> list[Key]:
    return list({key_of(pod.namespace, name): None for name, _ in _names(pod) if name})
