"""The objects of all files, as they would stand if they were applied together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.meta import Kind, Object
from pumice.api.mistakes import FieldPath
from pumice.api.volcano.batch import Job
from pumice.api.volcano.cronjob import CronJob
from pumice.api.volcano.flow import JobFlow, JobTemplate
from pumice.api.volcano.queue_tree import QueueTree, parent_of
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.api.volcano.topology import HyperNode
from pumice.check.annotations import check_annotations
from pumice.check.fields import Fields
from pumice.check.findings import Finding, error, warning
from pumice.check.kinds import schema_for
from pumice.inputs.objects import Found

_TYPED: tuple[Kind, ...] = (Job, PodGroup, Queue, PriorityClass, Reservation, PodMigrationJob, HyperNode)
_TYPED += (CronJob, JobFlow)
_KINDS = {(kind.api.api_version, kind.api.kind): kind for kind in _TYPED}
_KINDS[JobTemplate.api.api_version, JobTemplate.api.kind] = Job  # It has a Job's spec, and so its rules.
_NAME = ("metadata", "name")


@dataclass(frozen=True, slots=True)
class Manifest:
    fields: Fields
    object: Object | None
    """None for a kind that has no rules beyond its fields."""

    def error(self, path: FieldPath, message: str) -> Iterator[Finding]:
        if not self.fields.explains(path):
            yield error(self.fields.found, path, message)

    def warning(self, path: FieldPath, message: str) -> Iterator[Finding]:
        if not self.fields.explains(path):
            yield warning(self.fields.found, path, message)


class Manifests:
    def __init__(self) -> None:
        self.all: list[Manifest] = []
        self.queues: dict[str, Queue] = {}
        self.classes: dict[str, PriorityClass] = {}
        self.hypernodes: dict[str, HyperNode] = {}
        self.templates: set[str] = set()
        self.groups: dict[str, PodGroup] = {}
        """By name alone: a namespace is often given when a file is applied."""
        self._children: dict[str, dict[str, Queue]] = defaultdict(dict)
        self.tree = QueueTree(self.queues, self._children.__getitem__)
        self._first: dict[tuple[str, ...], Found] = {}

    def add(self, found: Found) -> Iterator[Finding]:
        """Yields what is wrong with its fields."""
        schema = schema_for(found)
        if not isinstance(schema, dict):
            yield from filter(None, [schema])
            return
        fields = Fields(found, schema)
        yield from fields.findings
        for path, metadata in fields.metadata.items():
            yield from check_annotations(found, path, metadata)
        yield from self._in_name(fields)
        decoded = None
        if kind := _KINDS.get((found.document["apiVersion"], found.document["kind"])):
            try:
                self._file(decoded := msgspec.convert(fields.document, kind))
            except msgspec.ValidationError as problem:
                if not fields.findings:
                    yield error(found, (), f"Pumice cannot read this {kind.api.kind}: {problem}")
        if decoded and found.document["kind"] == JobTemplate.api.kind:
            self.templates.add(decoded.name)
        self.all.append(Manifest(fields, decoded))

    def _in_name(self, fields: Fields) -> Iterator[Finding]:
        found, metadata = fields.found, fields.document.get("metadata", {})
        if not (name := metadata.get("name")):
            if not (metadata.get("generateName") or fields.explains(_NAME)):
                yield error(found, _NAME, "metadata.name is required")
            return
        if not is_subdomain(name):
            rule = "use up to 253 lower-case letters, digits, '-' and '.'"
            yield error(found, _NAME, f"invalid name {name[:40]!r}: {rule}")
        identity = found.document["apiVersion"], found.document["kind"], metadata.get("namespace", ""), name
        if (first := self._first.setdefault(identity, found)) is not found:
            yield warning(found, _NAME, f'{identity[1]} "{name}" is also at {first.source}:{first.line}')

    def _file(self, found: Object) -> None:
        match found:
            case Queue():
                if earlier := self.queues.get(found.name):
                    del self._children[parent_of(earlier) or ""][found.name]
                self.queues[found.name] = self._children[parent_of(found) or ""][found.name] = found
            case PriorityClass():
                self.classes[found.name] = found
            case HyperNode():
                self.hypernodes[found.name] = found
            case PodGroup():
                self.groups[found.name] = found
