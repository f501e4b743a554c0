"""The node and pod lists of Alibaba's GPU trace of 2023."""

from collections.abc import Iterator
from typing import NamedTuple

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.times import format_time
from pumice.inputs.tables import Row, Table, whole_number

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
CARD = 1000
"""A whole card, in the trace's thousandths."""
MODEL = "nvidia.com/gpu.product"
_PODS_A_NODE = 1000  # The trace has no such limit.
_LONGEST = 10**9


class Machine(NamedTuple):
    cpu: int
    """In millicores."""
    memory: int
    """In MiB."""
    cards: int


class Request(NamedTuple):
    cpu: int
    memory: int
    cards: int
    share: int
    """Of each card."""

    @property
    def gpu(self) -> int:
        return self.cards * self.share


def machine_of(row: Row) -> Machine:
    return Machine(*(row.need(column, whole_number) for column in NODE_COLUMNS[1:]))


def request_of(row: Row) -> Request:
    return Request(*(row.need(column, whole_number) for column in POD_COLUMNS[1:]))


def nodes(table: Table) -> Iterator[tuple[Row, Json]]:
    for row in table.rows():
        labels = {MODEL: row.cells["model"]} if "model" in row.cells else {}
        metadata = {"name": row.need("sn", str), "labels": labels}
        status = {"allocatable": _amounts(machine_of(row)) | {"pods": str(_PODS_A_NODE)}}
        yield row, {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def pods(table: Table, origin: float, notes: list[str]) -> Iterator[tuple[Row, Json]]:
    rounded = 0
    for row in table.rows():
        request = request_of(row)
        rounded += bool(request.cards) and request.share < CARD
        created = row.get("creation_time", _seconds, 0)
        metadata: Json = {"name": row.need("name", str), "creationTimestamp": format_time(origin + created)}
        if "deletion_time" in row.cells:
            ran = row.need("deletion_time", _seconds) - row.get("scheduled_time", _seconds, created)
            metadata["annotations"] = {keys.RUN_FOR: f"{max(ran, 1)}s"}
        amounts = _amounts(request)
        container = {"name": "main", "image": "trace", "resources": {"requests": amounts, "limits": amounts}}
        spec: Json = {"schedulerName": keys.DEFAULT_SCHEDULER, "restartPolicy": "Never"}
        if models := row.cells.get("gpu_spec"):
            term = {"matchExpressions": [{"key": MODEL, "operator": "In", "values": models.split("|")}]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec["affinity"] = {"nodeAffinity": required}
        spec["containers"] = [container]
        yield row, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    if rounded:
        notes.append(f"{table.source}: each pod that asks for part of a GPU takes a whole one ({rounded:,})")


def _amounts(of: Machine | Request) -> Json:
    return {"cpu": f"{of.cpu}m", "memory": f"{of.memory}Mi"} | ({keys.GPU: str(of.cards)} if of.cards else {})


def _seconds(text: str) -> int:
    if (seconds := whole_number(text)) > _LONGEST:
        raise ValueError(f"{text} is not a number of seconds since the trace began")
    return seconds
