"""Holds a manifest to its schema, and to Kubernetes' own wherever a CRD keeps a pod template as written."""

import json
import operator
import re
from contextlib import suppress
from typing import Any

import msgspec

from pumice.api.errors import hint
from pumice.api.meta import Json
from pumice.api.mistakes import FieldPath, spelt
from pumice.api.quantity import parse_quantity
from pumice.check import kubernetes
from pumice.check.findings import Finding, error, warning
from pumice.check.spelling import meant
from pumice.crds import reservation
from pumice.crds.common import pod_template
from pumice.crds.schema import Schema, quantity
from pumice.inputs.objects import Found

_TEMPLATE_FIELDS = pod_template("")["properties"]
_RESERVATION_TEMPLATE = reservation.DEFINITION.schema["properties"]["spec"]["properties"]["template"]
_QUANTITY = quantity()["pattern"]
_TYPES: dict[str, tuple[type, str]] = {
    "object": (dict, "a mapping"),
    "array": (list, "a list"),
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}
_BOUNDS = {
    "minimum": (operator.ge, "must be at least {}"),
    "maximum": (operator.le, "must be at most {}"),
    "minLength": (operator.ge, "is too short: the fewest characters is {}"),
    "maxLength": (operator.le, "is too long: the most characters is {}"),
    "minItems": (operator.ge, "has too few entries: the fewest is {}"),
    "maxItems": (operator.le, "has too many entries: the most is {}"),
    "minProperties": (operator.ge, "has too few fields: the fewest is {}"),
}


class Fields:
    def __init__(self, found: Found, schema: Schema) -> None:
        self.found = found
        self.findings: list[Finding] = []
        self.metadata: dict[FieldPath, Json] = {}
        """The object's own, and that of its templates."""
        self.pod_specs: dict[FieldPath, Json] = {}
        self._faulty: set[FieldPath] = set()
        self._lost: list[FieldPath] = []
        written = {key: value for key, value in found.document.items() if key != "status"}
        self.document: Json = self._value(written, schema, ())
        """As it was probably meant, so that one slip does not set off other rules too."""

    def explains(self, path: FieldPath) -> bool:
        """Whether a mistake there has been told already, or may follow from a value that was left out."""
        for lost in self._lost:
            # The rules about a field read its siblings, but do not go into pod templates.
            scope = path if "template" in lost else path[:-1]
            if lost[: len(scope)] == scope:
                return True
        return path in self._faulty

    def _error(self, path: FieldPath, message: str) -> None:
        self._faulty.add(path)
        self.findings.append(error(self.found, path, message))

    def _value(self, value: Any, schema: Schema, path: FieldPath) -> Any:
        if schema is _RESERVATION_TEMPLATE or schema.get("properties") == _TEMPLATE_FIELDS:
            schema = kubernetes.schema_of(kubernetes.POD_TEMPLATE)
        if schema.get("title") == kubernetes.QUANTITY or schema.get("pattern") == _QUANTITY:
            return self._quantity(value, schema, path)
        if "type" in schema and (value := self._typed(value, schema["type"], path)) is None:
            self._lost.append(path)
            return None
        self._bounds(value, schema, path)
        if isinstance(value, list) and "items" in schema:
            items = [self._value(item, schema["items"], (*path, place)) for place, item in enumerate(value)]
            # An empty mapping keeps the positions of those after it.
            return [item or {} for item in items] if schema["items"].get("type") == "object" else items
        return self._mapping(value, schema, path) if schema.get("type") == "object" else value

    def _typed(self, value: Any, name: str, path: FieldPath) -> Any:
        if name not in _TYPES or type(value) is _TYPES[name][0]:
            return value
        if name == "integer" and isinstance(value, float) and value.is_integer():
            return int(value)
        wanted, words = _TYPES[name]
        mended, advice = None, ""
        if wanted is str and isinstance(value, int | float):
            mended, advice = json.dumps(value), "; put it in quotes"
        elif isinstance(value, str):
            with suppress(msgspec.ValidationError):
                mended, advice = msgspec.convert(value, wanted, strict=False), "; take the quotes off"
        self._error(path, f"{spelt(path)} must be {words}, not {_shown(value)}{advice}")
        return mended

    def _quantity(self, value: Any, schema: Schema, path: FieldPath) -> Any:
        try:
            if isinstance(value, dict | list):
                raise ValueError(f"{_shown(value)} is not a quantity")
            if parse_quantity(str(value), 1000) < 0:
                raise ValueError(f"{value} is negative")
        except ValueError as problem:
            self._error(path, f"{spelt(path)}: {problem}")
            return None
        if "pattern" in schema and isinstance(value, float) and not value.is_integer():
            self._error(
                path, f'{spelt(path)}: the API server takes a fraction here only in quotes: "{value}"'
            )
        return value

    def _bounds(self, value: Any, schema: Schema, path: FieldPath) -> None:
        if "enum" in schema and value not in schema["enum"]:
            choices = list(filter(None, schema["enum"]))
            slip = meant(str(value), choices, 0.6)
            advice = f'; did you mean "{slip}"?' if slip else f"; use one of {', '.join(choices)}"
            self._error(path, f"{spelt(path)} cannot be {_shown(value)}{advice}")
        for keyword, (holds, words) in _BOUNDS.items():
            size = len(value) if isinstance(value, str | list | dict) else value
            if keyword in schema and not holds(size, schema[keyword]):
                self._error(path, f"{spelt(path)} {words.format(schema[keyword])}")
                return
        if "pattern" in schema and isinstance(value, str) and not re.search(schema["pattern"], value):
            self._error(path, f"{spelt(path)} cannot be {_shown(value)}: it must match {schema['pattern']}")

    def _mapping(self, value: Json, schema: Schema, path: FieldPath) -> Json:
        fields = schema.get("properties", {})
        kept: Json = {}
        for key, part in value.items():
            name: str | None = key
            if key in fields or "additionalProperties" in schema:
                inner = fields.get(key) or schema.get("additionalProperties", {})
            elif schema.get("x-kubernetes-preserve-unknown-fields"):
                inner = {}
            elif name := self._unknown(key, value, schema, path):
                inner = fields[name]
            # A key with nothing after it means the same as no key, but for a map of lists.
            if name and part is None and inner.get("type") == "array" and key not in fields:
                kept[name] = []
            elif name and part is not None and (part := self._value(part, inner, (*path, key))) is not None:
                kept[name] = part
        for key in schema.get("required", ()):
            if key not in kept and value.get(key) is None and "default" not in fields[key]:
                self._error((*path, key), f"{spelt((*path, key))} is required")
        if schema.get("title") == kubernetes.METADATA:
            self.metadata[path] = kept
        elif schema.get("title") == kubernetes.POD_SPEC:
            self.pod_specs[path] = kept
        return kept

    def _unknown(self, key: str, siblings: Json, schema: Schema, path: FieldPath) -> str | None:
        """Returns the field that was meant."""
        fields = schema.get("properties", {})
        message = f'unknown field "{key}"' + (f" in {spelt(path)}" if path else "")
        if slip := meant(key, fields):
            self._error((*path, key), f'{message}; did you mean "{slip}"?')
            return None if slip in siblings else slip
        homes = (
            name for name, inner in fields.items() if key in inner.get("items", inner).get("properties", ())
        )
        if home := next(homes, None):
            self._error((*path, key), f'{message}; does it belong under "{home}"?')
        elif schema.get("title") not in (None, kubernetes.METADATA):
            # Kubernetes adds fields to its own types, though not to metadata.
            advice = hint(key, fields) or ", unless your Kubernetes is newer than this check"
            self.findings.append(warning(self.found, (*path, key), message + advice))
        else:
            self._error((*path, key), message + hint(key, fields))
        return None


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return json.dumps(value[:40] if isinstance(value, str) else value, ensure_ascii=False)
