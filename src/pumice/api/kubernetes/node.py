"""Nodes, their taints, and the tolerations that answer those."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import field
from msgspec.structs import force_setattr

from pumice.api.interning import intern_fields, interned
from pumice.api.meta import Api, Object, Struct
from pumice.api.quantity import Quantity, ResourceList


class Taint(Struct, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


class NodeSpec(Struct, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Image(Struct, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeCondition(Struct, frozen=True):
    type: str = ""
    status: str = ""


class Capacity(Struct, frozen=True):
    """gpu-share's cards are counted here, where the unhealthy ones still show."""

    gpu_number: Quantity = field(default=0, name="volcano.sh/gpu-number")
    gpu_memory: Quantity = field(default=0, name="volcano.sh/gpu-memory")


class NodeStatus(Struct, frozen=True):
    allocatable: ResourceList = {}
    images: tuple[Image, ...] = ()
    conditions: tuple[NodeCondition, ...] = ()
    capacity: Capacity = Capacity()


class Node(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "Node", "nodes", namespaced=False)
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def compact(self) -> None:
        force_setattr(self.status, "images", tuple(map(interned, self.status.images)))
        intern_fields(self.status, "allocatable", "conditions")

    @property
    def ready(self) -> bool:
        return all(found.status == "True" for found in self.status.conditions if found.type == "Ready")
