"""Koordinator's Reservations: room on one node, kept for the pods that own it."""

from datetime import datetime
from typing import ClassVar

from pumice.api.kubernetes.conditions import Condition, find_condition
from pumice.api.kubernetes.node import Taint
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Api, Json, Object, Reference, Struct
from pumice.api.quantity import ResourceList

KOORDINATOR = "scheduling.koordinator.sh/v1alpha1"


class Owner(Struct, frozen=True):
    object: Reference | None = None
    controller: Reference | None = None
    label_selector: LabelSelector | None = None

    def matches(self, pod: Pod) -> bool:
        if self.object and not self.object.names("v1", "Pod", pod.namespace, pod.name, pod.uid):
            return False
        if self.controller and not any(
            self.controller.names(owner.api_version, owner.kind, pod.namespace, owner.name, owner.uid)
            for owner in pod.metadata.owner_references
        ):
            return False
        return not self.label_selector or self.label_selector.matches(pod.labels)


class PreAllocationPolicy(Struct, frozen=True):
    enable_multiple: bool = False
    mode: str = "Default"


class ReservationSpec(Struct, frozen=True):
    template: Json | None = None
    owners: tuple[Owner, ...] = ()
    ttl: str = "24h"
    expires: datetime | None = None
    allocate_once: bool = True
    allocate_policy: str = ""
    pre_allocation: bool = False
    pre_allocation_policy: PreAllocationPolicy = PreAllocationPolicy()
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class ReservationStatus(Struct, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    node_name: str = ""
    allocatable: ResourceList = {}
    allocated: ResourceList = {}
    current_owners: tuple[Reference, ...] = ()


class Reservation(Object, frozen=True):
    api: ClassVar[Api] = Api(KOORDINATOR, "Reservation", "reservations", namespaced=False, optional=True)
    spec: ReservationSpec = ReservationSpec()
    status: ReservationStatus = ReservationStatus()

    @property
    def phase(self) -> str:
        return self.status.phase or "Pending"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    def owned_by(self, pod: Pod) -> bool:
        return any(owner.matches(pod) for owner in self.spec.owners)

    def condition(self, type: str) -> Condition | None:
        return find_condition(self.status.conditions, type)
