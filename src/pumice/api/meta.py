"""What every API object has in common."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self

import msgspec

from pumice.api.nesting import decode_json

Json = dict[str, Any]
Document = Json | msgspec.Raw
"""A whole object, with the fields that its Struct leaves out."""
Key = str
"""`namespace/name`, or the bare name of a cluster-scoped object."""


class Struct(msgspec.Struct, rename="camel", frozen=True, gc=False, omit_defaults=True):
    """A part of an object. It declares only the fields that Pumice reads; decoding skips the rest."""


class Reference(Struct, frozen=True):
    """Kubernetes' ObjectReference."""

    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""

    def names(self, api_version: str, kind: str, namespace: str, name: str, uid: str) -> bool:
        """An empty field matches anything."""
        given = (self.api_version, self.kind, self.namespace, self.name, self.uid)
        actual = (api_version, kind, namespace, name, uid)
        return all(mine in ("", theirs) for mine, theirs in zip(given, actual, strict=True))


class OwnerReference(Struct, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(Struct, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    generate_name: str = ""


class FinalizedMeta(ObjectMeta, frozen=True):
    """For the few kinds on which Pumice keeps a finalizer."""

    finalizers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Api:
    """Where the API server serves a kind."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool = True
    optional: bool = False
    """Pumice runs without this kind, and only the feature that needs it is off."""

    @property
    def resource(self) -> str:
        """The name that kubectl takes, such as `jobs.batch.volcano.sh`."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural


class Object(Struct, frozen=True):
    """An API object. Its class stands for its kind."""

    api: ClassVar[Api]
    metadata: ObjectMeta = ObjectMeta()

    @classmethod
    def named(cls, namespace: str, name: str, uid: str = "") -> Self:
        """A stand-in by which an effect addresses an object that is not at hand."""
        return cls(metadata=ObjectMeta(name, namespace, uid))

    @property
    def key(self) -> Key:
        metadata = self.metadata  # `key_of`, less the call: nothing is asked for more often.
        return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.annotations

    @property
    def created(self) -> float:
        stamp = self.metadata.creation_timestamp
        return stamp.timestamp() if stamp else 0.0

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.metadata.owner_references:
            if owner.controller:
                return owner
        return None

    def controlled_by(self, uid: str) -> bool:
        return (owner := self.controller) is not None and owner.uid == uid

    def compact(self) -> None:
        """Right after decoding, a numerous kind drops what is not read and shares what it repeats."""

    def as_reference(self) -> Reference:
        return Reference(self.api.api_version, self.api.kind, self.namespace, self.name, self.uid)

    def as_owner(self) -> Json:
        """The owner reference for a child that this object controls."""
        return {
            "apiVersion": self.api.api_version,
            "kind": self.api.kind,
            "name": self.name,
            "uid": self.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }


class Unreadable(Object, frozen=True):
    """Takes the place of an object that does not decode, so that it can be reported."""

    error: str = ""


Kind = type[Object]


def key_of(namespace: str, name: str) -> Key:
    return f"{namespace}/{name}" if namespace else name


def decode(kind: Kind, document: bytes | msgspec.Raw) -> Object:
    try:
        found = decode_json(document, kind)
    except msgspec.ValidationError as error:
        return Unreadable(decode_json(document, Object).metadata, str(error))
    found.compact()
    return found
