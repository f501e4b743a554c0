"""The bodies of writes: objects as JSON, merge patches, and the patch of a status."""

from typing import Any

import msgspec

from pumice.api.effects import Lane, Patch
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Object, Struct


def as_json(value: object) -> Any:
    """Unlike `msgspec.to_builtins`, it turns tuples into lists, so the result compares with parsed JSON."""
    return msgspec.json.decode(msgspec.json.encode(value))


def without_nulls(value: Any) -> Any:
    """To the API server, a null means the same as no key."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def merge_patch(old: Json, new: Json) -> Json:
    """The JSON merge patch that turns one document into the other."""
    patch: Json = {key: None for key in old if key not in new}
    for key, value in new.items():
        if value != (before := old.get(key)):
            nested = isinstance(value, dict) and isinstance(before, dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def every_field(value: Struct) -> Json:
    """A merge patch that also clears the fields which are at their defaults."""
    given: Json = msgspec.to_builtins(value)
    return dict.fromkeys(value.__struct_encode_fields__) | given


def patch_status(target: Object, status: Json, *, guarded: bool = True, lane: Lane = Lane.CONTROL) -> Patch:
    """A pod's conditions are merged by type, since the kubelet writes others. Any other list is replaced."""
    strategic = isinstance(target, Pod) and "conditions" in status
    return Patch(target, {"status": status}, "status", guarded=guarded, strategic=strategic, lane=lane)
