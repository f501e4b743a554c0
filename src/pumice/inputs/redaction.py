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

_WELL_KNOWN = {
    value
    for module in (keys, cards, storage)
    for name, value in vars(module).items()
    if name.isupper() and isinstance(value, str) and "/" in value
}
# These hold sentences, which may quote a value that the API server refused.
_SENTENCES = {keys.PROBLEM, keys.SCHEDULING_PROBLEM, keys.COOLDOWN_WARNINGS, keys.EVICT_REASON}
# These hold whole documents, secrets and all.
_DOCUMENTS = {keys.CONFIGURATION, keys.LAST_APPLIED}
ANNOTATIONS = (_WELL_KNOWN - _SENTENCES - _DOCUMENTS) | {
    *keys.SLA_WAITING_TIME,
    "batch.kubernetes.io/job-completion-index",
    "kubernetes.io/config.mirror",
    "kubernetes.io/config.source",
    "nvidia.com/nouse-gputype",
    "nvidia.com/use-gputype",
    "volcano.sh/vgpu-mode",
    "volcano.sh/vgpu-nouse-gpuuuid",
    "volcano.sh/vgpu-podgroup-policy",
    "volcano.sh/vgpu-use-gpuuuid",
}
_PLUGIN_FLAG = re.compile(
    "--?(master|worker|ps|chief|evaluator|head|(head|worker)Container|(ssh-)?port|(dashboard|client)Port)"
)
"""The arguments of Job plugins that name a task, a container or a port. Others hold such things as keys."""


def redacted(kind: Kind, document: Json) -> Json:
    return {"apiVersion": kind.api.api_version, "kind": kind.api.kind, **_of(kind)(document)}


def _annotations(annotations: Json) -> Json:
    return {key: _scalar(value) for key, value in annotations.items() if key in ANNOTATIONS}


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
