"""What `queue list` and `queue get` show."""

from collections import Counter
from dataclasses import dataclass

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.quantity import Resources, format_resources
from pumice.api.volcano.scheduling import PodGroup, Queue
from pumice.cli.connection import read
from pumice.cli.output import Columns
from pumice.diagnosis.usage import Usage, read_usage
from pumice.kube.client import Client
from pumice.kube.listing import fetch

_PHASES = ("Inqueue", "Pending", "Running", "Unknown", "Completed")


@dataclass(frozen=True, slots=True)
class Row:
    document: Json
    queue: Queue
    groups: dict[str, int]
    """How many PodGroups are in each phase."""
    usage: Usage

    def data(self) -> Json:
        usage = self.usage
        amounts = {part: getattr(usage, part) for part in ("deserved", "used", "borrowed", "waiting")}
        shown = {part: found and format_resources(found) for part, found in amounts.items()}
        return {
            **self.document,
            "podGroups": self.groups,
            "path": list(usage.path),
            "usage": {**shown, "deservedFrom": usage.deserved_from},
        }


async def queue_rows(client: Client, name: str = "") -> list[Row]:
    """Each queue is followed by its descendants."""
    named = [await client.get(Queue.api, name)] if name else []
    documents = {each["metadata"]["name"]: each for each in (*(await fetch(client, Queue.api)).items, *named)}
    queues = [read(Queue, document) for document in documents.values()]
    groups = [group for group in (await client.list(PodGroup)).objects if isinstance(group, PodGroup)]
    counts = Counter((g.spec.queue or keys.DEFAULT_QUEUE, g.status.phase or "Pending") for g in groups)
    usage = await read_usage(client, queues, groups)
    rows = (
        Row(documents[queue.name], queue, {p: counts[queue.name, p] for p in _PHASES}, usage[queue.name])
        for queue in queues
        if name in ("", queue.name)
    )
    return sorted(rows, key=lambda row: row.usage.path)


def _cell(amounts: Resources | None) -> str:
    """One word, so that awk finds each column."""
    if amounts is None:
        return "<unknown>"
    return ",".join(f"{name}={amount}" for name, amount in format_resources(amounts).items())


# vcctl's columns come first, where scripts expect them.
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
    "Tree": lambda row: "/".join(row.usage.path),
    "Deserved": lambda row: _cell(row.usage.deserved),
    "Used": lambda row: _cell(row.usage.used),
    "Borrowed": lambda row: _cell(row.usage.borrowed),
    "Waiting": lambda row: _cell(row.usage.waiting),
}
