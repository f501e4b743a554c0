"""Cuts an object down to what scheduling reads. Whatever is not listed here or in a Struct is left out."""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

from msgspec import inspect

from pumice.api import keys
from pumice.api.koordinator.migration import MigrationSpec, ReservationOptions
from pumice.api.koordinator.reservation import Reservation, ReservationSpec
from pumice.api.kubernetes import storage
from pumice.api.kubernetes.devices import Device, ExactRequest
from pumice.api.kubernetes.pod import PodSpec, Terminated
from pumice.api.kubernetes.quotas import QuotaSpec
from pumice.api.meta import Json, Kind, ObjectMeta
from pumice.api.volcano import cards
from pumice.api.volcano.batch import JobSpec, JobVolume, Task
from pumice.api.volcano.cronjob import CronJobTemplate, TemplateMeta
from pumice.api.volcano.flow import JobTemplate
from pumice.inputs.templates import PodTemplate

Filter = Callable[[Any], Any]

# Only these are saved. A sentence or a document may quote a secret, so add neither as it is.
ANNOTATIONS = {
    # Volcano
    keys.GROUP_NAME,
    keys.QUEUE_ANNOTATION,
    keys.QUEUE_GATE,
    keys.GROUP_MIN_MEMBER,
    keys.JOB_NAME,
    keys.JOB_NAMESPACE,
    keys.QUEUE_NAME,
    keys.TASK_SPEC,
    keys.TASK_INDEX,
    keys.TASK_PRIORITY,
    keys.PREEMPTABLE,
    keys.COOLDOWN_TIME,
    keys.MAX_COOLDOWN_TIMES,
    keys.REVOCABLE_ZONE,
    keys.JDB_MIN_AVAILABLE,
    keys.JDB_MAX_UNAVAILABLE,
    keys.JOB_VERSION,
    keys.PARTITION_ID,
    keys.OUT_OF_SYNC,
    keys.JOB_RETRY_COUNT,
    keys.JOB_FORWARDING,
    keys.SCHEDULED_TIMESTAMP,
    keys.TEMPLATE_UID,
    keys.NUMA_POLICY,
    keys.STRATEGY_TYPE,
    keys.STRATEGY_WEIGHT,
    keys.OVERSUBSCRIPTION_CPU,
    keys.OVERSUBSCRIPTION_MEMORY,
    keys.CREATED_BY_JOB_FLOW,
    keys.CREATED_BY_JOB_TEMPLATE,
    keys.CLOSED_BY_PARENT,
    keys.NODE_GROUP,
    keys.NODE_GROUP_LIMITS,
    keys.TASK_AFFINITY,
    keys.TASK_ANTI_AFFINITY,
    keys.TASK_ORDER,
    keys.HIERARCHY,
    keys.HIERARCHY_WEIGHTS,
    keys.TOPOLOGY_SOURCE,
    keys.TOPOLOGY_MODE,
    keys.TOPOLOGY_HIGHEST_TIER,
    *keys.SLA_WAITING_TIME,
    # Koordinator, coscheduling and descheduling
    keys.RESERVATION_ALLOCATED,
    keys.RESERVATION_AFFINITY,
    keys.RESERVATION_ORDER,
    keys.RESERVATION_RESTRICTED,
    keys.EXACT_MATCH_RESERVATION,
    keys.RESERVATION_IGNORED,
    keys.PRE_ALLOCATION_REQUIRED,
    keys.KOORDINATOR_PRIORITY,
    keys.KOORDINATOR_PRIORITY_CLASS,
    keys.POD_DELETION_COST,
    keys.EVICT,
    keys.EVICTION_COST,
    keys.JOB_CREATED_BY,
    keys.GANG_NAME,
    keys.GANG_MIN_AVAILABLE,
    keys.GANG_TOTAL_NUMBER,
    keys.GANG_WAITING_TIME,
    keys.GANG_MODE,
    keys.GANG_MATCH_POLICY,
    keys.GANG_GROUPS,
    keys.X_POD_GROUP,
    keys.OLD_GANG_NAME,
    keys.OLD_GANG_MIN_AVAILABLE,
    keys.PASSED_ARBITRATION,
    keys.EVICT_POLICY,
    keys.EVICT_TRIGGER,
    keys.SOFT_EVICTION,
    # Pumice
    keys.MIGRATE,
    keys.MIGRATION,
    keys.MIGRATION_JOB,
    keys.HOLD,
    keys.REPLACES,
    keys.ADMITTED,
    keys.DEFRAGMENT,
    keys.DEFRAGMENT_PLAN,
    keys.DEFRAGMENT_OUTCOME,
    keys.DEFRAGMENTED_AT,
    keys.GATE_LIFTED,
    keys.EVICTED,
    keys.BACKFILLED,
    keys.EVICTION_COUNTS,
    keys.RUN_FOR,
    keys.EXIT_CODE,
    keys.START_AFTER,
    keys.STOP_AFTER,
    # Volumes
    storage.SELECTED_NODE,
    storage.BOUND_BY_CONTROLLER,
    storage.BIND_COMPLETED,
    storage.BETA_CLASS,
    # Shared GPUs
    cards.VGPU_NUMBER,
    cards.VGPU_MEMORY,
    cards.VGPU_PERCENTAGE,
    cards.VGPU_CORES,
    cards.GPU_MEMORY,
    cards.GPU_NUMBER,
    cards.REGISTER,
    cards.UNHEALTHY,
    cards.ASSIGNED,
    cards.GPU_INDEX,
    "nvidia.com/nouse-gputype",
    "nvidia.com/use-gputype",
    "volcano.sh/vgpu-mode",
    "volcano.sh/vgpu-nouse-gpuuuid",
    "volcano.sh/vgpu-podgroup-policy",
    "volcano.sh/vgpu-use-gpuuuid",
    # Others
    "batch.kubernetes.io/job-completion-index",
    "kubernetes.io/config.mirror",
    "kubernetes.io/config.source",
}
_WITH_A_SENTENCE = (keys.SOFT_EVICTION, keys.DEFRAGMENT_OUTCOME)
_SENTENCE = re.compile(r'"(reason|message)"\s*:\s*"(?:[^"\\]|\\.)*"')
"""In the JSON of those annotations, of which the rest is read."""
_PLUGIN_FLAG = re.compile(
    "--?(master|worker|ps|chief|evaluator|head|(head|worker)Container|(ssh-)?port|(dashboard|client)Port)"
)
"""The arguments of Job plugins that name a task, a container or a port. Others hold such things as keys."""


def redacted(kind: Kind, document: Json) -> Json:
    return {"apiVersion": kind.api.api_version, "kind": kind.api.kind, **_of(kind)(document)}


def _annotations(annotations: Json) -> Json:
    return {key: _annotation(key, value) for key, value in annotations.items() if key in ANNOTATIONS}


def _annotation(key: str, value: Any) -> Any:
    if key in _WITH_A_SENTENCE and isinstance(value, str):
        return _SENTENCE.sub(r'"\1":""', value)
    return _scalar(value)


def _plugins(plugins: Json) -> Json:
    def kept(arguments: list[str]) -> list[str]:
        flags = (
            flag if "=" in flag else f"{flag}={following}" for flag, following in pairwise([*arguments, ""])
        )
        return [flag for flag in flags if _PLUGIN_FLAG.fullmatch(flag.partition("=")[0])]

    return {name: kept(arguments or []) for name, arguments in plugins.items()}


def _scalar(value: Any) -> Any:
    return None if isinstance(value, dict | list) else value


def _whole(value: Any) -> Any:
    return value


def _special(struct: type) -> dict[str, Filter]:
    """Fields that the Struct keeps as plain JSON, or that only the simulator reads."""
    if issubclass(struct, ObjectMeta):
        return {"annotations": _shaped(dict, _annotations), "deletionGracePeriodSeconds": _scalar}
    special: dict[type, Callable[[], dict[str, Filter]]] = {
        PodSpec: lambda: {"terminationGracePeriodSeconds": _scalar},
        Terminated: lambda: {"startedAt": _scalar},
        JobSpec: lambda: {
            "tasks": _of(list[Task]),
            "volumes": _of(list[JobVolume]),
            "plugins": _shaped(dict, _plugins),
        },
        JobTemplate: lambda: {"spec": _of(JobSpec)},
        CronJobTemplate: lambda: {"spec": _of(JobSpec)},
        TemplateMeta: lambda: {"annotations": _shaped(dict, _annotations)},
        Task: lambda: {"template": _of(PodTemplate)},
        JobVolume: lambda: {"volumeClaim": _of(storage.ClaimSpec)},
        ReservationSpec: lambda: {"template": _of(PodTemplate)},
        ReservationOptions: lambda: {"template": _of(Reservation)},
        MigrationSpec: lambda: {"deleteOptions": _whole},
        QuotaSpec: lambda: {"scopeSelector": _whole},
        Device: lambda: {"taints": _whole, "consumesCounters": _whole},
        ExactRequest: lambda: {"capacity": _whole},
    }
    return special.get(struct, dict)()


@cache
def _of(type: Any) -> Filter:
    return _filter(inspect.type_info(type))


def _filter(info: inspect.Type) -> Filter:
    match info:
        case inspect.StructType():
            fields = {f.encode_name: _filter(f.type) for f in info.fields if f.name != "message"}
            fields |= _special(info.cls)
            return _shaped(
                dict,
                lambda value: {
                    name: kept
                    for name, part in value.items()
                    if name in fields and (kept := fields[name](part)) is not None
                },
            )
        case inspect.DictType(value_type=inspect.AnyType()):
            return _shaped(dict, lambda _: {})
        case inspect.DictType():
            each = _filter(info.value_type)
            return _shaped(dict, lambda value: {key: each(part) for key, part in value.items()})
        case inspect.CollectionType():
            item = _filter(info.item_type)
            return _shaped(list, lambda value: [item(part) for part in value])
        case inspect.UnionType():
            return _filter(info.types[0])
    return _scalar


def _shaped(shape: type, filter: Filter) -> Filter:
    """A template is stored unchecked, so a part of it may be of any type."""
    return lambda value: filter(value) if isinstance(value, shape) else None
