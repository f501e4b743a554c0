"""Pods."""

from datetime import datetime
from typing import ClassVar

from msgspec import field
from msgspec.structs import force_setattr

from pumice.api.interning import intern_fields, intern_words
from pumice.api.kubernetes.affinity import Affinity, SpreadConstraint
from pumice.api.kubernetes.conditions import Condition, find_condition
from pumice.api.kubernetes.node import Toleration
from pumice.api.meta import Api, Object, Struct
from pumice.api.quantity import ResourceList

_UNREAD = frozenset({"Initialized", "PodReadyToStartContainers", "ContainersReady"})
"""Conditions that every running pod has, and that Pumice does not read."""


class ResourceRequirements(Struct, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class ContainerPort(Struct, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Struct, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""


class ClaimSource(Struct, frozen=True):
    claim_name: str = ""


class Present(Struct, frozen=True):
    """A part of which only the presence matters."""


class Volume(Struct, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    empty_dir: Present | None = None
    host_path: Present | None = None


class Named(Struct, frozen=True):
    name: str = ""


class ResourceClaimUse(Struct, frozen=True):
    """An entry of a pod's `resourceClaims` or `resourceClaimStatuses`."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Struct, frozen=True):
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    host_network: bool = False
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: ResourceList | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[ResourceClaimUse, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()


class Terminated(Struct, frozen=True):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None


class Waiting(Struct, frozen=True):
    reason: str = ""


class ContainerState(Struct, frozen=True):
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Struct, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList | None = None


class PodStatus(Struct, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""
    qos_class: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[ResourceClaimUse, ...] = ()


class Pod(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "Pod", "pods")
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def compact(self) -> None:
        spec, status = self.spec, self.status
        # Each pod's token volume has a name of its own, and would keep the others from being shared.
        force_setattr(spec, "volumes", tuple([v for v in spec.volumes if v != Volume(v.name)]))
        force_setattr(status, "conditions", tuple([c for c in status.conditions if c.type not in _UNREAD]))
        intern_fields(
            self.metadata, "namespace", "labels", "annotations", "owner_references", "generate_name"
        )
        intern_fields(spec, "node_name", "containers", "init_containers", "volumes")
        intern_fields(spec, "tolerations", "node_selector", "affinity", "topology_spread_constraints")
        intern_fields(status, "container_statuses", "init_container_statuses")
        intern_words(spec, "scheduler_name", "priority_class_name", "preemption_policy", "restart_policy")
        intern_words(status, "phase", "qos_class")
        for condition in status.conditions:
            intern_words(condition, "type", "status")

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def ready(self) -> bool:
        return any((found.type, found.status) == ("Ready", "True") for found in self.status.conditions)

    def condition(self, type: str) -> Condition | None:
        return find_condition(self.status.conditions, type)
