"""PodGroups, Queues and PriorityClasses."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import field

from pumice.api import keys
from pumice.api.kubernetes.conditions import Condition, find_condition
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Api, Json, Key, Object, Struct, key_of
from pumice.api.quantity import ResourceList

_SCHEDULING = "scheduling.volcano.sh/v1beta1"
MADE_GROUP_PREFIX = "podgroup-"
"""With a UID, it names the PodGroup that is made for a workload or a lone pod."""


class NetworkTopology(Struct, frozen=True):
    mode: str = ""
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""


class SubGroupPolicy(Struct, frozen=True):
    name: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    sub_group_size: int = 1
    min_sub_groups: int = 0
    network_topology: NetworkTopology | None = None


def sub_group_of(
    policies: tuple[SubGroupPolicy, ...], labels: Mapping[str, str]
) -> tuple[int, tuple[str, ...]] | None:
    """The position of the first policy that takes a pod, and the pod's values for that policy's keys."""
    for position, policy in enumerate(policies):
        values = tuple(labels.get(key, "") for key in policy.match_label_keys)
        if values and all(values) and (not policy.label_selector or policy.label_selector.matches(labels)):
            return position, values
    return None


class PodGroupSpec(Struct, frozen=True):
    min_member: int = 0
    min_task_member: dict[str, int] = {}
    min_resources: ResourceList = {}
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubGroupPolicy, ...] = ()


class PodGroupCondition(Condition, frozen=True):
    transition_id: str = field(default="", name="transitionID")


class PodGroupStatus(Struct, frozen=True):
    phase: str = ""
    conditions: tuple[PodGroupCondition, ...] = ()
    running: int = 0
    succeeded: int = 0
    failed: int = 0


class PodGroup(Object, frozen=True):
    """Has no status subresource: its status is written on the object itself."""

    api: ClassVar[Api] = Api(_SCHEDULING, "PodGroup", "podgroups")
    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()

    @property
    def admitted(self) -> bool:
        return self.status.phase not in ("", "Pending")

    def condition(self, type: str) -> PodGroupCondition | None:
        return find_condition(self.status.conditions, type)


def group_key(pod: Object) -> Key | None:
    """Of the PodGroup that the pod names."""
    name = pod.annotations.get(keys.GROUP_NAME)
    return key_of(pod.namespace, name) if name else None


class Guarantee(Struct, frozen=True):
    resource: ResourceList = {}


class NodeGroups(Struct, frozen=True):
    required: tuple[str, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[str, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class QueueAffinity(Struct, frozen=True):
    node_group_affinity: NodeGroups = NodeGroups()
    node_group_anti_affinity: NodeGroups = NodeGroups()


class QueueSpec(Struct, frozen=True):
    weight: int = 1
    priority: int = 0
    parent: str = ""
    reclaimable: bool = True
    dequeue_strategy: str = ""
    capability: ResourceList = {}
    deserved: ResourceList = {}
    guarantee: Guarantee = Guarantee()
    affinity: QueueAffinity | None = None
    extend_clusters: tuple[Json, ...] = ()


class QueueStatus(Struct, frozen=True):
    state: str = ""
    allocated: ResourceList = {}


class Queue(Object, frozen=True):
    api: ClassVar[Api] = Api(_SCHEDULING, "Queue", "queues", namespaced=False)
    spec: QueueSpec = QueueSpec()
    status: QueueStatus = QueueStatus()

    @property
    def open(self) -> bool:
        """A new queue is open before its state is written."""
        return self.status.state in ("", "Open")


class PriorityClass(Object, frozen=True):
    api: ClassVar[Api] = Api("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""
