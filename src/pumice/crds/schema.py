"""A small vocabulary for the OpenAPI schemas of CRDs.

Each function returns the schema of one field. `doc` is what `kubectl explain` shows for it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pumice.api.kubernetes.names import DNS_LABEL, LONGEST_LABEL, LONGEST_SUBDOMAIN, SUBDOMAIN

Schema = dict[str, Any]

_NUMBER = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
_QUANTITY = f"^{_NUMBER}(([KMGTPE]i)|[numkMGTPE]|([eE]{_NUMBER}))?$"


def _schema(type_: str, doc: str | None, **keywords: object) -> Schema:
    schema = {"type": type_, "description": doc, **keywords}
    return {keyword: value for keyword, value in schema.items() if value is not None}


def string(
    doc: str | None = None,
    *,
    default: str | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    pattern: str | None = None,
) -> Schema:
    return _schema(
        "string", doc, default=default, minLength=min_length, maxLength=max_length, pattern=pattern
    )


def one_of(doc: str | None, values: Sequence[str], *, default: str | None = None) -> Schema:
    return _schema("string", doc, enum=list(values), default=default)


def dns_label(doc: str) -> Schema:
    return string(doc, max_length=LONGEST_LABEL, pattern=f"^{DNS_LABEL}$")


def dns_subdomain(doc: str, *, default: str | None = None) -> Schema:
    return string(doc, default=default, max_length=LONGEST_SUBDOMAIN, pattern=f"^{SUBDOMAIN}$")


def timestamp(doc: str) -> Schema:
    return _schema("string", doc, format="date-time")


def boolean(doc: str, *, default: bool | None = None) -> Schema:
    return _schema("boolean", doc, default=default)


def integer(
    doc: str | None = None,
    *,
    default: int | None = None,
    minimum: int | None = None,
    maximum: int | None = None,
    format: Literal["int32", "int64"] | None = "int32",
) -> Schema:
    return _schema("integer", doc, format=format, default=default, minimum=minimum, maximum=maximum)


def count(doc: str, *, default: int | None = None) -> Schema:
    return integer(doc, default=default, minimum=0)


def quantity() -> Schema:
    return {
        "anyOf": [{"type": "integer"}, {"type": "string"}],
        "pattern": _QUANTITY,
        "x-kubernetes-int-or-string": True,
    }


def list_of(
    doc: str | None, items: Schema, *, min_items: int | None = None, max_items: int | None = None
) -> Schema:
    return _schema("array", doc, items=items, minItems=min_items, maxItems=max_items)


def map_of(doc: str | None, values: Schema) -> Schema:
    return _schema("object", doc, additionalProperties=values)


def record(doc: str | None, fields: Mapping[str, Schema], *, required: Sequence[str] = ()) -> Schema:
    """An object with these fields and no others."""
    return _schema("object", doc, properties=dict(fields) or None, required=sorted(required) or None)


def passthrough(doc: str, fields: Mapping[str, Schema] | None = None) -> Schema:
    """An object that is stored as written. Only the `fields` given are checked."""
    return record(doc, fields or {}) | {"x-kubernetes-preserve-unknown-fields": True}


def anything(doc: str) -> Schema:
    """A value of any type, stored as written."""
    return {"description": doc, "x-kubernetes-preserve-unknown-fields": True}


def atomic(schema: Schema) -> Schema:
    """A list or object that server-side apply replaces whole."""
    shape = "list" if schema["type"] == "array" else "map"
    return schema | {f"x-kubernetes-{shape}-type": "atomic"}


def checked(schema: Schema, rules: Mapping[str, str]) -> Schema:
    """Add CEL rules, each with the message that a user sees when it does not hold."""
    validations = [{"rule": rule, "message": message} for rule, message in rules.items()]
    return schema | {"x-kubernetes-validations": schema.get("x-kubernetes-validations", []) + validations}
