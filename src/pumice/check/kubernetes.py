"""Schemas of Kubernetes' own types, from the models of its client library."""

from functools import cache
from typing import Any

from pumice.api.kubernetes.selectors import LABEL_OPERATORS
from pumice.crds.schema import Schema, list_of, map_of, one_of, string

KINDS = {
    "v1": ("Pod", "Node", "Namespace", "ResourceQuota"),
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job", "CronJob"),
    "policy/v1": ("PodDisruptionBudget",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
}
"""Those that bear on scheduling."""
METADATA, POD_SPEC, POD_TEMPLATE, QUANTITY = "V1ObjectMeta", "V1PodSpec", "V1PodTemplateSpec", "Quantity"
"""Titles of schemas."""

_SCALARS = {"str": "string", "datetime": "string", "int": "integer", "bool": "boolean"}
_EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"]
_PREEMPTION = one_of(None, ["PreemptLowerPriority", "Never"])
_AMOUNTS = map_of(None, {"title": QUANTITY})
_NARROWER: dict[str, dict[str, Schema]] = {
    POD_SPEC: {
        "overhead": _AMOUNTS,
        "preemptionPolicy": _PREEMPTION,
        "restartPolicy": one_of(None, ["Always", "OnFailure", "Never", ""]),
    },
    "V1EmptyDirVolumeSource": {"sizeLimit": {"title": QUANTITY}},
    "V1LabelSelectorRequirement": {"operator": one_of(None, [*LABEL_OPERATORS])},
    "V1NodeSelectorRequirement": {"operator": one_of(None, [*LABEL_OPERATORS, "Gt", "Lt"])},
    "V1PriorityClass": {"preemptionPolicy": _PREEMPTION},
    "V1ResourceFieldSelector": {"divisor": {"title": QUANTITY}},
    "V1ResourceQuotaSpec": {"hard": _AMOUNTS},
    "V1ResourceRequirements": {"limits": _AMOUNTS, "requests": _AMOUNTS},
    "V1Taint": {"effect": one_of(None, _EFFECTS)},
    "V1Toleration": {
        "effect": one_of(None, [*_EFFECTS, ""]),
        "operator": one_of(None, ["Equal", "Exists", "Gt", "Lt", ""]),
    },
    "V1TopologySpreadConstraint": {"whenUnsatisfiable": one_of(None, ["DoNotSchedule", "ScheduleAnyway"])},
    "V1VolumeResourceRequirements": {"limits": _AMOUNTS, "requests": _AMOUNTS},
}
"""The models call quantities and enumerations plain text."""


def _model(name: str) -> Any:
    # The import takes a second, which a check of a configuration alone is spared.
    from kubernetes_asyncio.client import models

    return getattr(models, name, None)


def is_kind(name: str) -> bool:
    """In any of Kubernetes' stable groups."""
    return any(_model(f"{group}V1{name}") for group in ("", "Core"))


@cache
def schema_of(type: str) -> Schema:
    """`type` is as the models spell it, such as `list[V1Container]`."""
    if type in _SCALARS:
        return {"type": _SCALARS[type]}
    if type.startswith("list["):
        return list_of(None, schema_of(type[5:-1]))
    if type.startswith("dict("):
        return map_of(None, string() if type == "dict(str, str)" else {})
    if not (model := _model(type)):
        return {}
    fields = {key: schema_of(model.openapi_types[name]) for name, key in model.attribute_map.items()}
    return {"type": "object", "title": type, "properties": fields | _NARROWER.get(type, {})}
