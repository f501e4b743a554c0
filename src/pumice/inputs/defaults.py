"""What the API server and the kubelet would fill in. The simulator's own server does so for pods."""

from typing import Any

from pumice.api import keys
from pumice.api.kubernetes.devices import ResourceClaim
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Json, Kind
from pumice.crds import DEFINITIONS
from pumice.crds.schema import Schema

_KUBELET_PODS = "110"


def fill_in(kind: Kind, document: Json) -> None:
    """In place. A part of the wrong type is left for validation to name."""
    metadata = document["metadata"]
    metadata.pop("managedFields", None)
    if kind is not ResourceClaim:
        metadata.pop("finalizers", None)  # Nothing that would remove one is simulated.
    metadata.get("annotations", {}).pop(keys.LAST_APPLIED, None)
    if kind is Node:
        _register(document)
    elif schema := _SCHEMAS.get((kind.api.api_version, kind.api.kind)):
        _apply(schema, document)


def _register(node: Json) -> None:
    metadata, status = node["metadata"], node.setdefault("status", {})
    if not isinstance(status, dict):
        return
    allocatable = status.setdefault("allocatable", status.get("capacity", {}))
    if allocatable and isinstance(allocatable, dict):
        allocatable.setdefault("pods", _KUBELET_PODS)
        status.setdefault("capacity", allocatable)
    status.setdefault("conditions", [{"type": "Ready", "status": "True"}])
    own = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    if "uid" not in metadata and "name" in metadata:
        metadata["labels"] = {"kubernetes.io/hostname": metadata["name"], **own, **metadata.get("labels", {})}


def _apply(schema: Schema, value: Any) -> None:
    if isinstance(value, list) and "items" in schema:
        for item in value:
            _apply(schema["items"], item)
    elif isinstance(value, dict):
        for name, part in schema.get("properties", {}).items():
            if name in value:
                _apply(part, value[name])
            elif "default" in part:
                value[name] = part["default"]


def _with_defaults(schema: Schema) -> Schema:
    """Only the branches that lead to a default, so that applying them is quick."""
    properties = {name: _with_defaults(part) for name, part in schema.get("properties", {}).items()}
    branches = {
        "properties": {name: part for name, part in properties.items() if part},
        "items": _with_defaults(schema["items"]) if "items" in schema else None,
    }
    own = {"default": schema["default"]} if "default" in schema else {}
    return own | {name: branch for name, branch in branches.items() if branch}


_SCHEMAS = {(each.api.api_version, each.api.kind): _with_defaults(each.schema) for each in DEFINITIONS}
