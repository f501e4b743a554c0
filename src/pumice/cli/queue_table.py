"""What `queue list` and `queue get` show."""

from collections import Counter
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.scheduling import PodGroup, Queue
from pumice.cli.connection import fetch, read
from pumice.cli.output import Columns
from pumice.kube.client import Client

_PHASES = ("Inqueue", "Pending", "Running", "Unknown", "Completed")


@dataclass(frozen=True, slots=True)
class Row:
    document: Json
    queue: Queue
    groups: dict[str, int]
    """How many PodGroups are in each phase."""

    def data(self) -> Json:
        return {**self.document, "podGroups": self.groups}


async def queue_rows(client: Client, name: str = "") -> list[Row]:
    documents = [await client.get(Queue.api, name)] if name else (await fetch(client, Queue.api)).items
    counts = Counter(
        (group.spec.queue or keys.DEFAULT_QUEUE, group.status.phase or "Pending")
        for group in (await client.list(PodGroup)).objects
        if isinstance(group, PodGroup)
    )
    queues = ((document, read(Queue, document)) for document in documents)
    return [Row(each, queue, {p: counts[queue.name, p] for p in _PHASES}) for each, queue in queues]


COLUMNS: Columns[Row] = {
    "Name": lambda row: row.queue.name,
    "Weight": lambda row: row.queue.spec.weight,
    "State": lambda row: row.queue.status.state or "Open",
    "Parent": lambda row: row.queue.spec.parent,
    "Inqueue": lambda row: row.groups["Inqueue"],
    "Pending": lambda row: row.groups["Pending"],
    "Running": lambda row: row.groups["Running"],
    "Unknown": lambda row: row.groups["Unknown"],
    "Completed": lambda row: row.groups["Completed"],
}
