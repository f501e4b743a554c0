"""Dynamic resource allocation: the devices that drivers publish, their classes, and claims on them."""

from typing import ClassVar

from pumice.api.kubernetes.selectors import NodeSelector
from pumice.api.meta import Api, FinalizedMeta, Json, Object, Struct
from pumice.api.quantity import Quantity

FINALIZER = "resource.kubernetes.io/delete-protection"
CALLED_OFF = "pumice.dev/allocation-called-off"
"""Written only to change a claim's resourceVersion, so that a guarded write that is in doubt cannot land."""
QUOTA_PREFIX = "deviceclass/"
MOST_DEVICES = 32
MOST_CONSUMERS = 256
_VERSION = "resource.k8s.io/v1"

DeviceId = tuple[str, str, str]
"""Driver, pool and name."""


class Capacity(Struct, frozen=True):
    value: Quantity = 0


class Device(Struct, frozen=True):
    name: str = ""
    attributes: dict[str, dict[str, bool | int | str]] = {}
    """Each has one entry, whose key is its type."""
    capacity: dict[str, Capacity] = {}
    taints: tuple[Json, ...] = ()
    consumes_counters: tuple[Json, ...] = ()
    allow_multiple_allocations: bool = False
    binding_conditions: tuple[str, ...] = ()
    binds_to_node: bool = False


class Pool(Struct, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Struct, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    api: ClassVar[Api] = Api(_VERSION, "ResourceSlice", "resourceslices", namespaced=False, optional=True)
    spec: SliceSpec = SliceSpec()


class Cel(Struct, frozen=True):
    expression: str = ""


class Selector(Struct, frozen=True):
    cel: Cel = Cel()


class ClassSpec(Struct, frozen=True):
    selectors: tuple[Selector, ...] = ()
    config: tuple[Json, ...] = ()


class DeviceClass(Object, frozen=True):
    api: ClassVar[Api] = Api(_VERSION, "DeviceClass", "deviceclasses", namespaced=False, optional=True)
    spec: ClassSpec = ClassSpec()


class ExactRequest(Struct, frozen=True):
    """A request's `exactly`, or an entry of its `firstAvailable`."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[Selector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    capacity: Json | None = None


class Request(Struct, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def alternatives(self) -> dict[str, ExactRequest]:
        """In order of preference, by the name that results give them."""
        if self.exactly:
            return {self.name: self.exactly}
        return {f"{self.name}/{each.name}": each for each in self.first_available}


class Constraint(Struct, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class DeviceClaim(Struct, frozen=True):
    requests: tuple[Request, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Json, ...] = ()


class ClaimSpec(Struct, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class DeviceResult(Struct, frozen=True):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False


class AllocatedDevices(Struct, frozen=True):
    results: tuple[DeviceResult, ...] = ()
    config: tuple[Json, ...] = ()


class Allocation(Struct, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector | None = None

    @property
    def taken(self) -> list[DeviceId]:
        """Admin access takes a device from nobody."""
        return [(r.driver, r.pool, r.device) for r in self.devices.results if not r.admin_access]


class Consumer(Struct, frozen=True):
    resource: str = ""
    name: str = ""
    uid: str = ""
    api_group: str = ""


class ClaimStatus(Struct, frozen=True):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object, frozen=True):
    api: ClassVar[Api] = Api(_VERSION, "ResourceClaim", "resourceclaims", optional=True)
    metadata: FinalizedMeta = FinalizedMeta()
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def protected(self) -> bool:
        """A scheduler has allocated it, or is about to."""
        return FINALIZER in self.metadata.finalizers


class TemplateSpec(Struct, frozen=True):
    spec: ClaimSpec = ClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    """Only a simulation reads these."""

    api: ClassVar[Api] = Api(_VERSION, "ResourceClaimTemplate", "resourceclaimtemplates", optional=True)
    spec: TemplateSpec = TemplateSpec()
