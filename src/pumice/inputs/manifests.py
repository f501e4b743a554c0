"""Gathers objects as `kubectl apply` would, one after another."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from pumice.api.kubernetes.devices import ResourceClaimTemplate
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import BatchJob, DaemonSet, Deployment
from pumice.api.meta import Json, Kind, ObjectMeta, key_of
from pumice.api.metrics import NodeMetric, NodeMetrics, PodMetrics
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PriorityClass
from pumice.core import Options, build_core
from pumice.inputs.defaults import fill_in
from pumice.inputs.objects import Found
from pumice.inputs.validation import Invalid, convert, validate
from pumice.simulator.admission import SYSTEM_PRIORITIES
from pumice.simulator.documents import received

_NAMED_IN_A_NOTE = 3


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    document: Json
    found: Found


class Manifests:
    def __init__(self) -> None:
        self.entries: dict[tuple[Kind, str | int], Entry] = {}
        self._skipped: Counter[str] = Counter()
        self._replaced: list[str] = []
        self._unreadable: list[str] = []

    def add(self, found: Found, *, from_cluster: bool = False) -> None:
        """A scheduler sets aside what it cannot read, so such an object in a snapshot is only noted."""
        if not (kind := self._kind(found)):
            return
        name = ""
        try:
            document = _copy(found.document)
            metadata = convert(document.setdefault("metadata", {}), ObjectMeta, ("metadata",))
            if not (name := metadata.name or metadata.generate_name):
                raise Invalid(("metadata", "name"), "it is missing")
            namespace = (metadata.namespace or "default") if kind.api.namespaced else ""
            document["metadata"].pop("namespace", None)
            document["metadata"] |= {"namespace": namespace} if namespace else {}
            document.update(apiVersion=kind.api.api_version, kind=kind.api.kind)
            key = kind, key_of(namespace, name) if metadata.name else len(self.entries)
            if old := self.entries.get(key):
                document = _replacing(old.document, document)
            fill_in(kind, document)
            validate(kind, document)
        except Invalid as error:
            what = f"{kind.api.kind} {name[:63] if name.isprintable() else ''}".strip()
            if not from_cluster:
                raise found.error(f"{what}: {error}", error.path) from None
            self._unreadable.append(f"{what} ({error})")
            return
        if old and old.document != document:
            self._replaced.append(f"{kind.api.kind} {key[1]} by {found.source}")
        self.entries[key] = Entry(kind, document, found)

    def documents(self) -> list[Json]:
        """PriorityClasses come first, since a pod is refused without its own."""
        for entry in self.entries.values():
            spec = entry.document.get("spec", {}) if entry.kind is Pod else {}
            if (
                "priority" not in spec
                and (name := spec.get("priorityClassName"))
                and not self.has_class(name)
            ):
                cause = f'there is no PriorityClass "{name}" in the input'
                raise entry.found.error(cause, ("spec", "priorityClassName"))
        return [e.document for e in sorted(self.entries.values(), key=lambda e: e.kind is not PriorityClass)]

    def has_class(self, name: str) -> bool:
        return name in SYSTEM_PRIORITIES or (PriorityClass, name) in self.entries

    def notes(self) -> list[str]:
        idle = [
            str(key)
            for (_, key), entry in self.entries.items()
            if entry.kind is DaemonSet and "uid" not in entry.document["metadata"]
        ]
        notes = [f"skipped {n:,} document{'s' * (n > 1)} of {what}" for what, n in self._skipped.items()]
        lists = {
            "replaced an earlier object of the same name": self._replaced,
            "skipped what cannot be read": self._unreadable,
            "no pods are made for these DaemonSets": idle,
        }
        return notes + [f"{lead}: {_some(names)}" for lead, names in lists.items() if names]

    def _kind(self, found: Found) -> Kind | None:
        document = found.document
        name, version = document.get("kind"), document.get("apiVersion")
        if not isinstance(name, str) or not name:
            if version or "metadata" in document:
                raise found.error("the object has no kind")
            self._skipped[f"no kind in {found.source}"] += 1
            return None
        namesakes = _used_kinds().get(name, ())
        if namesakes and not version:
            spec = document.get("spec")
            plain = isinstance(spec, dict) and "template" in spec
            return (BatchJob if plain else Job) if name == "Job" else namesakes[0]
        if kind := next((kind for kind in namesakes if kind.api.api_version == version), None):
            return kind
        if namesakes:
            versions = " or ".join(kind.api.api_version for kind in namesakes)
            self._skipped[f"kind {name} in {version}, which Pumice knows only in {versions}"] += 1
        elif meant := _meant(name, str(version or "")):
            raise found.error(f'there is no kind {name!r}; did you mean "{meant}"?', ["kind"])
        else:
            self._skipped[f"kind {name}, which scheduling does not use"] += 1
        return None


@cache
def _used_kinds() -> dict[str, list[Kind]]:
    kinds: dict[str, list[Kind]] = {}
    used: list[Kind] = [*build_core(Options())[0].kinds, Deployment, NodeMetric, NodeMetrics, PodMetrics]
    used.append(ResourceClaimTemplate)
    for kind in dict.fromkeys(used):
        kinds.setdefault(kind.api.kind, []).append(kind)
    return kinds


@cache
def _meant(name: str, version: str) -> str | None:
    """Stricter than `hint`, which would take a Role for a Node."""
    kinds = (kind.api for namesakes in _used_kinds().values() for kind in namesakes)
    known = {api.kind.lower(): api.kind for api in kinds if version in ("", api.api_version)}
    close = get_close_matches(name.strip().lower(), known, n=1, cutoff=0.8)
    return known[close[0]] if close else None


def _copy(document: Json) -> Json:
    """Without nulls, and sharing no part with another object through an anchor."""
    try:
        return received(document)
    except (ValueError, OverflowError) as error:
        raise Invalid((), f"it cannot be written as JSON: {error}") from None


def _replacing(old: Json, new: Json) -> Json:
    """The object keeps its identity, its age and, unless the new one has one, its status."""
    before, after = old["metadata"], new["metadata"]
    maps = {name: before[name] | after.get(name, {}) for name in ("labels", "annotations") if name in before}
    status = {"status": old["status"]} if "status" in old else {}
    return status | new | {"metadata": before | after | maps}


def _some(names: list[str]) -> str:
    more = len(names) - _NAMED_IN_A_NOTE
    return ", ".join(names[:_NAMED_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
