"""Everything that a simulation starts from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.core import Options
from pumice.inputs import alibaba, job_table, snapshot
from pumice.inputs.manifests import Manifests
from pumice.inputs.objects import MANIFESTS, Found, objects_in, read_texts
from pumice.inputs.tables import TABLES, Row, Table, find_table
from pumice.simulator.simulation import EPOCH

_COLUMNS = {*job_table.COLUMNS, *alibaba.NODE_COLUMNS, *alibaba.POD_COLUMNS}
_MANIFEST = re.compile(r"\b(apiVersion|kind)\"? *:")


@dataclass(slots=True)
class Workload:
    documents: list[Json]
    """Ready for `ApiServer.apply`."""
    taken_at: float | None = None
    """A snapshot's time."""
    options: Options | None = None
    """A snapshot's published configuration."""
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as the kinds that were skipped."""
    origin: float | None = None
    """The instant from which a table counts, if any has times since the start."""


def read_workload(paths: Sequence[str]) -> Workload:
    workload, manifests = Workload([]), Manifests()
    tables, objects = [], []
    for source, text in read_texts(paths, (*MANIFESTS, *TABLES)):
        if table := _table(text, source):
            tables.append(table)
            continue
        if not (in_file := list(objects_in(text, source))):
            workload.notes.append(f"{source} holds no objects")
        for found in in_file:
            if found.document.get("kind") == snapshot.KIND:
                _restore(found, workload, manifests)
            else:
                objects.append(found)
    # Manifests change a snapshot wherever it stands among the files, and tables count from both.
    for found in objects:
        manifests.add(found)
    origin = (workload.taken_at or _origin(manifests)) if tables else EPOCH
    for table in tables:
        _add_table(table, origin, manifests, workload.notes)
    workload.origin = origin if any(map(_has_offsets, tables)) else None
    workload.documents = manifests.documents()
    workload.notes += manifests.notes()
    if not workload.documents:
        raise PumiceError("; ".join(["the input holds nothing to schedule", *workload.notes]))
    return workload


def _table(text: str, source: str) -> Table | None:
    suffix = Path(source).suffix.lower()
    if suffix in MANIFESTS or (suffix not in TABLES and _MANIFEST.search(text[:65536])):
        return None
    if not (table := find_table(text, source, _COLUMNS)) and suffix in TABLES:
        raise PumiceError(f"{source} has no header row, such as name,submit,duration,pods,gpu")
    return table


def _restore(found: Found, workload: Workload, manifests: Manifests) -> None:
    if workload.taken_at is not None:
        raise found.error("this is a second snapshot; give only one")
    saved = snapshot.open_snapshot(found, workload.notes)
    workload.taken_at, workload.options = saved.taken_at, saved.options
    for each in saved.objects:
        manifests.add(each, from_cluster=True)


def _origin(manifests: Manifests) -> float:
    """When the whole cluster is there and its first work has come."""
    work: list[float] = []
    cluster: list[float] = []
    for entry in manifests.entries.values():
        if stamp := entry.document["metadata"].get("creationTimestamp"):
            times = work if entry.kind in (Job, PodGroup, Pod) else cluster
            times.append(msgspec.convert(stamp, datetime).timestamp())
    return max([*cluster, *sorted(work)[:1]], default=EPOCH)


def _add_table(table: Table, origin: float, manifests: Manifests, notes: list[str]) -> None:
    queues, row = [], None
    for row, document in _rows(table, origin, notes):
        manifests.add(_found(row, document))
        if document["kind"] != "Job":
            continue
        queue, priority = document["spec"]["queue"], document["spec"].get("priorityClassName")
        if priority and not manifests.has_class(priority):
            raise row.error(f'priority: there is no PriorityClass "{priority}" in the input')
        if queue not in (keys.DEFAULT_QUEUE, keys.ROOT_QUEUE) and (Queue, queue) not in manifests.entries:
            queues.append(queue)
            manifests.add(_found(row, {"kind": "Queue", "metadata": {"name": queue}, "spec": {}}))
    if row is None:
        notes.append(f"{table.source} has a header and no rows")
    if queues:
        notes.append(f"{table.source}: queues that no manifest defines have weight 1: {', '.join(queues)}")


def _rows(table: Table, origin: float, notes: list[str]) -> Iterator[tuple[Row, Json]]:
    if "sn" in table.columns:
        return alibaba.nodes(table)
    if "cpu_milli" in table.columns:
        return alibaba.pods(table, origin, notes)
    return job_table.jobs(table, origin, notes)


def _has_offsets(table: Table) -> bool:
    return "sn" not in table.columns and ("cpu_milli" in table.columns or job_table.has_offsets(table))


def _found(row: Row, document: Json) -> Found:
    line = row.line
    return Found(document, row.source, lambda _: line)
