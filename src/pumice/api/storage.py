"""Persistent volumes, their claims and classes, and what nodes can attach."""

from typing import ClassVar

from pumice.api.meta import Api, Object, Struct
from pumice.api.selectors import NodeSelector

_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class ClaimSpec(Struct, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""


class ClaimStatus(Struct, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def bound(self) -> bool:
        """A user may name the volume, so only the volume controller's annotation settles it."""
        return bool(self.spec.volume_name) and _BIND_COMPLETED in self.annotations

    @property
    def class_name(self) -> str:
        return self.annotations.get(_BETA_CLASS, self.spec.storage_class_name or "")


class CSISource(Struct, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class VolumeNodeAffinity(Struct, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(Struct, frozen=True):
    csi: CSISource | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()


class PersistentVolume(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
    spec: VolumeSpec = VolumeSpec()


class StorageClass(Object, frozen=True):
    api: ClassVar[Api] = Api("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"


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
