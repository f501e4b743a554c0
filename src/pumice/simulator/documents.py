"""Objects as JSON. A stored document never changes in place, so its versions share their parts."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from pumice.api.meta import Api, Json, Kind, Object, Unreadable
from pumice.api.patches import without_nulls

_KINDS: dict[tuple[str, str], Kind] = {}


class Unknown(Object, frozen=True):
    """The base of the kinds that Pumice has no class for. They are only stored."""


def kind_of(manifest: Json) -> Kind:
    name = manifest["apiVersion"], manifest["kind"]
    if name not in _KINDS:
        _KINDS.update({(kind.api.api_version, kind.api.kind): kind for kind in known_kinds()})
    return _KINDS.get(name) or _unknown_kind(*name)


def known_kinds(base: Kind = Object) -> Iterator[Kind]:
    for kind in base.__subclasses__():
        if kind is not Unknown:
            if "api" in vars(kind):
                yield kind
            yield from known_kinds(kind)


@cache
def _unknown_kind(api_version: str, name: str) -> Kind:
    api = Api(api_version, name, f"{name.lower()}s")
    return type(name, (Unknown,), {"api": api})


def typed(kind: Kind, document: Json) -> Object:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        return Unreadable(msgspec.convert(document, Object).metadata, str(error))


def received(body: Json, *, keep_nulls: bool = False) -> Json:
    """A private copy of a request's body, as it would arrive over the wire."""
    wire = msgspec.json.encode(body)
    copy: Json = msgspec.json.decode(wire)
    return copy if keep_nulls or b"null" not in wire else without_nulls(copy)


def merged(target: Any, patch: Json, strategic: bool = False) -> Json:
    """Apply a JSON merge patch (RFC 7386). A strategic one also merges `conditions` by type."""
    result = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, dict):
            result[name] = merged(result.get(name), value, strategic)
        elif strategic and name == "conditions":
            result[name] = _merged_conditions(result.get(name, []), value)
        else:
            result[name] = value
    return result


def _merged_conditions(conditions: list[Json], patches: list[Json]) -> list[Json]:
    by_type = {condition["type"]: condition for condition in conditions}
    for patch in patches:
        if patch.get("$patch") == "delete":
            by_type.pop(patch["type"], None)
        else:
            by_type[patch["type"]] = merged(by_type.get(patch["type"]), patch)
    return list(by_type.values())
