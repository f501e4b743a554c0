"""Persistent volumes, their claims and classes, and what nodes can attach."""

from functools import lru_cache
from typing import ClassVar

from pumice.api.kubernetes.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from pumice.api.meta import Api, Key, Object, Reference, Struct, key_of
from pumice.api.quantity import Quantity, parse_quantity

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


@lru_cache(maxsize=1024)
def size_of(quantity: Quantity | None, missing: int = 0) -> int:
    """In bytes, and small enough for an int64."""
    return missing if quantity is None else min(parse_quantity(quantity), 2**62)


class Size(Struct, frozen=True):
    storage: Quantity | None = None


class ClaimResources(Struct, frozen=True):
    requests: Size = Size()


class ClaimSpec(Struct, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    resources: ClaimResources = ClaimResources()
    selector: LabelSelector | None = None


class ClaimStatus(Struct, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def bound(self) -> bool:
        """A user may name the volume, so only the volume controller's annotation settles it."""
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.annotations

    @property
    def class_name(self) -> str:
        return self.annotations.get(BETA_CLASS, self.spec.storage_class_name or "")

    @property
    def size(self) -> int:
        return size_of(self.spec.resources.requests.storage)

    @property
    def selected_node(self) -> str:
        return self.annotations.get(SELECTED_NODE, "")

    @property
    def spans_nodes(self) -> bool:
        return not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(self.spec.access_modes)


class CSISource(Struct, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class VolumeNodeAffinity(Struct, frozen=True):
    required: NodeSelector | None = None


class VolumeStatus(Struct, frozen=True):
    phase: str = ""


class VolumeSpec(Struct, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: Size = Size()
    claim_ref: Reference | None = None
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str | None = None
    csi: CSISource | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()


class PersistentVolume(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
    spec: VolumeSpec = VolumeSpec()
    status: VolumeStatus = VolumeStatus()

    @property
    def class_name(self) -> str:
        return self.annotations.get(BETA_CLASS, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        return size_of(self.spec.capacity.storage)

    @property
    def free(self) -> bool:
        return self.status.phase == "Available" and not self.spec.claim_ref and not self.terminating

    @property
    def claim_key(self) -> Key | None:
        reference = self.spec.claim_ref
        return key_of(reference.namespace, reference.name) if reference else None

    def names(self, claim: PersistentVolumeClaim) -> bool:
        """Whether the claimRef means this claim, and not an earlier one of its name."""
        reference = self.spec.claim_ref
        return bool(reference and self.claim_key == claim.key and reference.uid in ("", claim.uid))

    def same_form_as(self, claim: PersistentVolumeClaim) -> bool:
        """What must hold even of a volume that is reserved for the claim."""
        ours, theirs = self.spec, claim.spec
        return (
            not self.terminating
            and ours.volume_mode == theirs.volume_mode
            and (ours.volume_attributes_class_name or "") == (theirs.volume_attributes_class_name or "")
        )


class TopologyTerm(Struct, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


class StorageClass(Object, frozen=True):
    api: ClassVar[Api] = Api("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def topology(self) -> NodeSelector | None:
        terms = tuple(
            NodeSelectorTerm(tuple(Requirement(r.key, "In", r.values) for r in term.match_label_expressions))
            for term in self.allowed_topologies
        )
        return NodeSelector(terms) if terms else None


class CSIDriverSpec(Struct, frozen=True):
    storage_capacity: bool = False


class CSIDriver(Object, frozen=True):
    api: ClassVar[Api] = Api("storage.k8s.io/v1", "CSIDriver", "csidrivers", namespaced=False)
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(Object, frozen=True):
    api: ClassVar[Api] = Api("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities")
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    @property
    def largest_volume(self) -> int:
        return size_of(self.maximum_volume_size, missing=size_of(self.capacity, missing=-1))


class AttachLimit(Struct, frozen=True):
    count: int | None = None


class CSINodeDriver(Struct, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(Struct, frozen=True):
    drivers: tuple[CSINodeDriver, ...] | None = None


class CSINode(Object, frozen=True):
    api: ClassVar[Api] = Api("storage.k8s.io/v1", "CSINode", "csinodes", namespaced=False)
    spec: CSINodeSpec = CSINodeSpec()
