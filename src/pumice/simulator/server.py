"""An API server in memory, with the garbage collector that goes with it."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

import msgspec

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key, Kind, Object, key_of
from pumice.api.times import format_time
from pumice.api.volcano.scheduling import PodGroup, PriorityClass
from pumice.simulator.admission import SYSTEM_PRIORITIES, Refused, admit_pod
from pumice.simulator.documents import Unknown, kind_of, merged, received, typed

_FOREGROUND = "foregroundDeletion"


class Stored(msgspec.Struct, frozen=True, gc=False):
    """One version of an object, decoded once for all who watch it."""

    kind: Kind
    document: Json
    object: Object

    @property
    def version(self) -> int:
        return int(self.object.metadata.resource_version)


Watcher = Callable[[Stored, bool], None]
"""Hears of each new version, and whether it is the last."""


class ApiServer:
    def __init__(self, now: float) -> None:
        self.now = now
        self.version = 0
        self.watchers: list[Watcher] = []
        self._objects: dict[Kind, dict[Key, Stored]] = defaultdict(dict)
        self._serials = itertools.count(1)
        self._dependents: dict[str, dict[tuple[Kind, Key], None]] = {}
        self._removed_uids: set[str] = set()
        for name, value in SYSTEM_PRIORITIES.items():
            self.create(PriorityClass, {"metadata": {"name": name}, "value": value})

    def __getitem__(self, kind: Kind) -> Mapping[Key, Stored]:
        return self._objects[kind]

    def copy(self) -> "ApiServer":
        """The same objects, with no watchers. It is cheap, since a stored document never changes."""
        twin = ApiServer(self.now)
        twin.version = self.version
        twin._objects.update({kind: dict(objects) for kind, objects in self._objects.items()})
        twin._dependents = {uid: dict(dependents) for uid, dependents in self._dependents.items()}
        twin._removed_uids = set(self._removed_uids)
        # Far from any UID of objects that were themselves saved from a simulation.
        twin._serials = itertools.count(2**32 + self.version)
        return twin

    def load(self, objects: Iterable[Stored]) -> None:
        """Take in another server's objects as they are, versions and all, before anyone watches."""
        for stored in objects:
            key = stored.object.key
            self._objects[stored.kind][key] = stored
            self.version = max(self.version, stored.version)
            for owner in stored.object.metadata.owner_references:
                self._dependents.setdefault(owner.uid, {})[stored.kind, key] = None
        self._serials = itertools.count(2**32 + self.version)

    def apply(self, manifest: Json) -> Stored:
        """Create an object or merge into it. Unlike a client, this may also set its status, UID and age."""
        kind = kind_of(manifest)
        key = key_of(_namespace(kind, manifest["metadata"]), manifest["metadata"].get("name", ""))
        if old := self._objects[kind].get(key):
            return self._update(old, merged(old.document, received(manifest, keep_nulls=True)))
        return self._insert(kind, received(manifest))

    def create(self, kind: Kind, body: Json) -> Stored:
        document = received(body)
        if kind not in (PodGroup, Node):
            document.pop("status", None)
        for name in ("uid", "creationTimestamp", "deletionTimestamp"):
            document["metadata"].pop(name, None)
        return self._insert(kind, document)

    def patch(
        self, kind: Kind, key: Key, body: Json, subresource: str = "", strategic: bool = False
    ) -> Stored:
        old = self._find(kind, key)
        if strategic and _is_custom(kind):
            raise Refused(415, f"{kind.api.resource} take no strategic merge patch")
        if subresource and (subresource != "status" or kind is PodGroup):
            raise Refused(404, f"{kind.api.resource} have no {subresource} subresource")
        body = received(body, keep_nulls=True)
        expected, actual = body.get("metadata", {}), old.object.metadata
        if expected.get("resourceVersion", actual.resource_version) != actual.resource_version:
            raise Refused(409, f"{kind.api.kind} {key} has been modified")
        # The status subresource of a custom resource drops the metadata, UID and all, unchecked.
        if expected.get("uid", actual.uid) != actual.uid and not (subresource and _is_custom(kind)):
            raise Refused(422, f"{kind.api.kind} {key} is invalid: metadata.uid is immutable")
        if subresource:
            body = {"status": body.get("status", {})}
        elif kind is not PodGroup:
            body.pop("status", None)
        return self._update(old, merged(old.document, body, strategic))

    def bind(self, key: Key, node: str, uid: str = "", annotations: dict[str, str] | None = None) -> Stored:
        old = self._find(Pod, key, uid)
        spec = old.document["spec"]
        if old.object.terminating:
            raise Refused(409, f"pod {key} is being deleted")
        if spec.get("nodeName"):
            raise Refused(409, f"pod {key} is already assigned to node {spec['nodeName']}")
        if spec.get("schedulingGates"):
            raise Refused(409, f"pod {key} has scheduling gates")
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": format_time(self.now)}
        change: Json = {
            "spec": {"nodeName": node},
            "status": {"conditions": [{**scheduled, "reason": None, "message": None}]},
        }
        if annotations:
            change["metadata"] = {"annotations": annotations}
        return self._store(Pod, merged(old.document, change, strategic=True), old)

    def delete(
        self, kind: Kind, key: Key, uid: str = "", grace: int | None = None, propagation: str = "Background"
    ) -> None:
        old = self._find(kind, key, uid)
        if not (isinstance(pod := old.object, Pod) and pod.spec.node_name and not pod.finished):
            grace = 0
        elif grace is None:
            grace = old.document["spec"]["terminationGracePeriodSeconds"]
        metadata = old.document["metadata"]
        change: Json = {}
        if grace < metadata.get("deletionGracePeriodSeconds", grace + 1):
            change = {"deletionTimestamp": format_time(self.now + grace), "deletionGracePeriodSeconds": grace}
        dependents = list(self._dependents.get(old.object.uid, ()))
        if propagation == "Orphan":
            for dependent in dependents:
                self._disown(self._find(*dependent), old.object.uid)
        elif propagation == "Foreground" and dependents and change:
            change["finalizers"] = [*metadata.get("finalizers", ()), _FOREGROUND]
        self._update(old, merged(old.document, {"metadata": change}))
        if propagation == "Foreground":
            for of, child in dependents:
                if child in self._objects[of]:
                    self.delete(of, child)

    def _find(self, kind: Kind, key: Key, uid: str = "") -> Stored:
        if not (found := self._objects[kind].get(key)):
            raise Refused(404, f"{kind.api.kind} {key} not found")
        if uid and uid != found.object.uid:
            raise Refused(409, f"{kind.api.kind} {key} has another UID")
        return found

    def _insert(self, kind: Kind, document: Json) -> Stored:
        serial = next(self._serials)
        metadata = document["metadata"]
        if not metadata.get("name"):
            if not metadata.get("generateName"):
                raise Refused(422, f"a {kind.api.kind} needs a name or a generateName")
            metadata["name"] = f"{metadata['generateName']}{serial:05x}"
        if namespace := _namespace(kind, metadata):
            metadata["namespace"] = namespace
        else:
            metadata.pop("namespace", None)
        if (key := key_of(namespace, metadata["name"])) in self._objects[kind]:
            raise Refused(409, f"{kind.api.kind} {key} already exists")
        document.update(apiVersion=kind.api.api_version, kind=kind.api.kind)
        metadata.setdefault("uid", f"00000000-0000-4000-8000-{serial:012x}")
        metadata.setdefault("creationTimestamp", format_time(self.now))
        metadata.setdefault("generation", 1)
        if kind is Pod:
            admit_pod(document, (found.document for found in self._objects[PriorityClass].values()))
        stored = self._store(kind, document, None)
        self._collect(kind, key)
        return stored

    def _update(self, old: Stored, document: Json) -> Stored:
        if document == old.document:
            return old
        metadata = document["metadata"]
        if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            return self._remove(old)
        if document.get("spec") != old.document.get("spec"):
            document["metadata"] = {**metadata, "generation": metadata["generation"] + 1}
        return self._store(old.kind, document, old)

    def _next_version(self, kind: Kind, document: Json) -> Stored:
        self.version += 1
        document = {**document, "metadata": {**document["metadata"], "resourceVersion": str(self.version)}}
        return Stored(kind, document, typed(kind, document))

    def _store(self, kind: Kind, document: Json, old: Stored | None) -> Stored:
        new = self._next_version(kind, document)
        key, owners = new.object.key, new.object.metadata.owner_references
        self._objects[kind][key] = new
        if not old or old.object.metadata.owner_references != owners:
            if old:
                self._unlink(old)
            for owner in owners:
                self._dependents.setdefault(owner.uid, {})[kind, key] = None
        for watcher in self.watchers:
            watcher(new, False)
        return new

    def _remove(self, old: Stored) -> Stored:
        final = self._next_version(old.kind, old.document)
        del self._objects[old.kind][old.object.key]
        self._unlink(old)
        self._removed_uids.add(old.object.uid)
        for watcher in self.watchers:
            watcher(final, True)
        for dependent in list(self._dependents.get(old.object.uid, ())):
            self._collect(*dependent)
        for owner in old.object.metadata.owner_references:
            if owner.uid not in self._dependents:
                kind = kind_of({"apiVersion": owner.api_version, "kind": owner.kind})
                self._finish_foreground(kind, key_of(old.object.namespace * kind.api.namespaced, owner.name))
        return final

    def _unlink(self, stored: Stored) -> None:
        for uid in {owner.uid for owner in stored.object.metadata.owner_references}:
            del self._dependents[uid][stored.kind, stored.object.key]
            if not self._dependents[uid]:
                del self._dependents[uid]

    def _collect(self, kind: Kind, key: Key) -> None:
        """An owner that never was here does not count as gone: a snapshot need not hold every kind."""
        found = self._objects[kind].get(key)
        owners = found.object.metadata.owner_references if found else ()
        if owners and all(owner.uid in self._removed_uids for owner in owners):
            self.delete(kind, key)

    def _disown(self, stored: Stored, uid: str) -> None:
        owners = [owner for owner in stored.document["metadata"]["ownerReferences"] if owner["uid"] != uid]
        self._update(stored, merged(stored.document, {"metadata": {"ownerReferences": owners or None}}))

    def _finish_foreground(self, kind: Kind, key: Key) -> None:
        found = self._objects[kind].get(key)
        if found and _FOREGROUND in (finalizers := found.document["metadata"].get("finalizers", ())):
            rest = [name for name in finalizers if name != _FOREGROUND]
            self._update(found, merged(found.document, {"metadata": {"finalizers": rest or None}}))


@cache
def _is_custom(kind: Kind) -> bool:
    group = kind.api.api_version.rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def _namespace(kind: Kind, metadata: Json) -> str:
    namespace: str = metadata.get("namespace") or ""
    if issubclass(kind, Unknown):
        return namespace
    return (namespace or "default") if kind.api.namespaced else ""
