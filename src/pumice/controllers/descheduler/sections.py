"""Reads a part of the configuration into its type.

An empty value means the default, and quoted numbers and booleans mean what they say.
"""

from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from pumice.api.errors import hint
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Json
from pumice.api.mistakes import FieldPath, Mistakes, spelt
from pumice.controllers.migration.settings import check_selector

T = TypeVar("T")


def convert(value: Any, type: type[T], what: str) -> T:
    """Raises ValueError with the first mistake."""
    converted = review(value, type, what, (), mistakes := Mistakes())
    if mistakes:
        raise ValueError(mistakes[0].message)
    return cast(T, converted)


def review(value: Any, type: type[T], what: str, path: FieldPath, mistakes: Mistakes) -> T | None:
    """Notes each mistake. Returns what is left without the keys at fault, if that is enough."""
    found, converted = Mistakes(), None
    known = _known({} if value is None else value, inspect.type_info(type), (), found)
    while converted is None:
        try:
            converted = msgspec.convert(known, type, strict=False)
        except ValueError as error:
            # A section that checks itself names the key at fault first.
            named = str(error).partition(" ")[0].rstrip(":")
            if isinstance(known, dict) and named in known:
                found.add((named,), str(error))
                known = {key: part for key, part in known.items() if key != named}
                continue
            if not found:  # Otherwise it may follow from a key that was left out.
                found.add((), str(error))
            break
    for place, message in found:
        mistakes.add((*path, *place), f"{what}: {message}".replace("`$.", "`"))
    return converted


def _known(value: Any, shape: inspect.Type, path: FieldPath, found: Mistakes) -> Any:
    """Also looks into label selectors, where a misspelt key would select everything."""
    if isinstance(shape, inspect.UnionType):
        for choice in shape.types:
            value = _known(value, choice, path, found)
    elif isinstance(shape, inspect.CollectionType) and isinstance(value, list):
        return [_known(item, shape.item_type, (*path, place), found) for place, item in enumerate(value)]
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for key in value:
            if key not in fields:
                where = f" in {spelt(path)}" if path else ""
                found.add((*path, key), f'unknown or unsupported key "{key}"{where}{hint(str(key), fields)}')
        given = ((key, part) for key, part in value.items() if part is not None and key in fields)
        value = {key: _known(part, fields[key], (*path, key), found) for key, part in given}
        value = _well_typed(value, shape.cls, path, found)
        if shape.cls is LabelSelector:
            with found.at(path):
                check_selector(spelt(path), msgspec.convert(value, LabelSelector))
    return value


def _well_typed(value: Json, struct: type[msgspec.Struct], path: FieldPath, found: Mistakes) -> Json:
    """Without the single values that are of the wrong type."""
    types = {field.encode_name: field.type for field in msgspec.structs.fields(struct)}
    kept = {}
    for key, part in value.items():
        try:
            if not isinstance(part, dict | list):
                msgspec.convert(part, types[key], strict=False)
            kept[key] = part
        except ValueError as error:
            found.add((*path, key), f"{error} - at `{spelt((*path, key))}`")
    return kept
