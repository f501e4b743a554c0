"""What a CRD says about its kind, and the manifest that says it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from typing import Any, Literal

import msgspec

from pumice.api.meta import Api
from pumice.crds.schema import Schema, record, string

# The mark of ownership is the schema's title. Another installer that replaces the schema removes the
# mark with it, whereas a label would stay behind and claim their CRD for Pumice.
_TITLE = "Pumice"
RELEASE = "pumice.dev/release"
_THIS_RELEASE = installed_version("pumice")

_OBJECT_FIELDS = {
    "apiVersion": string("The API group and version of this object."),
    "kind": string("The kind of this object."),
    "metadata": record(None, {}),
}


@dataclass(frozen=True, slots=True)
class Column:
    """A column of `kubectl get`. A wide one shows only with `-o wide`."""

    name: str
    path: str
    type: Literal["string", "integer", "date"] = "string"
    wide: bool = False

    def manifest(self) -> dict[str, Any]:
        column: dict[str, Any] = {"name": self.name, "type": self.type, "jsonPath": self.path}
        return column | {"priority": 1} if self.wide else column


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    api: Api
    schema: Schema
    short_names: Sequence[str] = ()
    columns: Sequence[Column] = ()
    status_subresource: bool = False

    def manifest(self) -> dict[str, Any]:
        group, _, version = self.api.api_version.partition("/")
        manifest = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.api.resource, "annotations": {RELEASE: _THIS_RELEASE}},
            "spec": {
                "group": group,
                "names": self._names(),
                "scope": "Namespaced" if self.api.namespaced else "Cluster",
                "versions": [self._version(version)],
            },
        }
        # Kinds share parts of their schemas; the copy shares nothing, so its YAML has no aliases.
        copy: dict[str, Any] = msgspec.to_builtins(manifest)
        return copy

    def _names(self) -> dict[str, Any]:
        names: dict[str, Any] = {
            "kind": self.api.kind,
            "listKind": f"{self.api.kind}List",
            "plural": self.api.plural,
            "singular": self.api.kind.lower(),
        }
        if self.short_names:
            names["shortNames"] = list(self.short_names)
        return names

    def _version(self, name: str) -> dict[str, Any]:
        version: dict[str, Any] = {"name": name, "served": True, "storage": True}
        if self.status_subresource:
            version["subresources"] = {"status": {}}
        if self.columns:
            version["additionalPrinterColumns"] = [column.manifest() for column in self.columns]
        root = {"title": _TITLE, **self.schema, "properties": _OBJECT_FIELDS | self.schema["properties"]}
        return version | {"schema": {"openAPIV3Schema": root}}


def is_ours(crd: Mapping[str, Any]) -> bool:
    """Whether a CRD came from some release of Pumice, whichever tool applied it."""
    schemas = (version["schema"]["openAPIV3Schema"] for version in crd["spec"]["versions"])
    return all(schema.get("title") == _TITLE for schema in schemas)


def is_newer(crd: Mapping[str, Any]) -> bool:
    """Whether it came from a later release of Pumice, whose fields this one's schema would prune."""
    release = (crd["metadata"].get("annotations") or {}).get(RELEASE, "")
    return is_ours(crd) and _numbers(release) > _numbers(_THIS_RELEASE)


def _numbers(release: str) -> list[int]:
    found = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", release)
    return [int(number) for number in found.groups()] if found else []
