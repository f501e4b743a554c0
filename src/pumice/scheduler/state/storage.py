"""Which pods use which persistent volume claims, and what that attaches to each node."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pumice.api.kubernetes.storage import (
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from pumice.api.meta import Key
from pumice.runtime.store import Store
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.tasks import OCCUPYING, Status, Task

_MOUNTING = OCCUPYING | {Status.PIPELINED}


class Attachment(NamedTuple):
    """A CSI volume. It counts once on a node, however many pods there use it."""

    driver: str
    handle: str


class Storage:
    def __init__(self, store: Store, nodes: Nodes) -> None:
        self.claims = store[PersistentVolumeClaim]
        self.volumes = store[PersistentVolume]
        self.classes = store[StorageClass]
        self.claims_of_volume = store.index(
            PersistentVolumeClaim, lambda claim: claim.spec.volume_name or None
        )
        self.volumes_of_claim = store.index(PersistentVolume, lambda volume: volume.claim_key)
        self.free_volumes = store.index(PersistentVolume, lambda v: v.class_name if v.free else None)
        self.capacities = store.index(CSIStorageCapacity, lambda capacity: capacity.storage_class_name)
        self.users: dict[Key, dict[Task, None]] = {}
        """The tasks that name a claim, whether or not it exists."""
        self.mounts = Counter[Key]()
        """How many of those are on a node."""
        self.attached_on: dict[Attachment, Counter[int]] = {}
        """The rows of the nodes that have it, with the number of its users on each."""
        self.epoch = 0
        """Rises when a claim or volume that is in use changes, or any class."""
        self.supply_epoch = 0
        """Rises when a free volume, a class, a CSIDriver or a CSIStorageCapacity changes."""
        self.limits_epoch = 0
        """Rises when a CSINode changes."""
        self._nodes = nodes
        self._booked: dict[Task, tuple[int, list[Attachment]]] = {}

    def users_of(self, claims: Iterable[Key]) -> list[Task]:
        return list({task: None for key in claims for task in self.users.get(key, ())})

    def awaits_consumer(self, claim: PersistentVolumeClaim) -> bool:
        """Whether the claim gets a volume only once a scheduler has chosen a node."""
        found = None if claim.spec.volume_name else self.classes.get(claim.class_name)
        return found is not None and found.volume_binding_mode == "WaitForFirstConsumer"

    def attachments(self, shape: Shape) -> list[Attachment]:
        claims = (claim for use in shape.claims if (claim := self.claims.get(use.key)))
        return list(dict.fromkeys(filter(None, map(self._attachment, claims))))

    def count(self, task: Task) -> None:
        """Bring the books in line, after the task has moved or one of its claims has changed."""
        if booked := self._booked.pop(task, None):
            self._book(task, *booked, -1)
        if task.status in _MOUNTING:
            booked = self._booked[task] = task.node, self.attachments(task.shape)
            self._book(task, *booked, 1)
        for use in task.shape.claims:
            users = self.users.setdefault(use.key, {})
            users[task] = None
            if task.status is Status.ABSENT:
                del users[task]
                if not users:
                    del self.users[use.key]
                    self.epoch += 1  # Its changes go unnoticed from now on.

    def _book(self, task: Task, row: int, attachments: list[Attachment], sign: int) -> None:
        for use in task.shape.claims:
            self.mounts[use.key] += sign
            if not self.mounts[use.key]:
                del self.mounts[use.key]
        for attachment in attachments:
            rows = self.attached_on.setdefault(attachment, Counter())
            was_attached = row in rows
            rows[row] += sign
            if not rows[row]:
                del rows[row]
            self._nodes.attached.add(row, {attachment.driver: 1}, (row in rows) - was_attached)
            if not rows:
                del self.attached_on[attachment]

    def _attachment(self, claim: PersistentVolumeClaim) -> Attachment | None:
        if volume := self.volumes.get(claim.spec.volume_name):
            csi = volume.spec.csi
            return Attachment(csi.driver, csi.volume_handle) if csi else None
        # A volume that is yet to be made will be its provisioner's.
        found = self.classes.get(claim.class_name)
        return Attachment(found.provisioner, claim.key) if found else None
