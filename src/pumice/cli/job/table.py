"""What `job list` shows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.patches import as_json
from pumice.api.times import age, format_time
from pumice.api.volcano.batch import Job
from pumice.cli.connection import read
from pumice.cli.output import Columns
from pumice.kube.client import Client
from pumice.kube.listing import fetch

if TYPE_CHECKING:
    from pumice.diagnosis.forecast import Estimate

_JOB_TYPE = "volcano.sh/job-type"


@dataclass(frozen=True, slots=True)
class Row:
    document: Json
    job: Job
    start: "Estimate | None" = None

    def as_data(self) -> Json:
        if not self.start:
            return self.document
        return self.document | {"estimatedStart": as_json(self.start)}


async def job_rows(
    client: Client, namespace: str, queue: str, scheduler: str, part_of_name: str
) -> list[Row]:
    rows = (Row(each, read(Job, each)) for each in (await fetch(client, Job.api, namespace)).items)
    return [
        row
        for row in rows
        if queue in ("", row.job.spec.queue or keys.DEFAULT_QUEUE)
        and scheduler in ("", row.job.spec.scheduler_name or keys.DEFAULT_SCHEDULER)
        and part_of_name in row.job.name
    ]


async def with_estimates(client: Client, rows: list[Row]) -> list[Row]:
    waiting = [r.job for r in rows if r.job.phase in ("Pending", "Restarting") and not r.job.terminating]
    if not waiting:
        return rows
    from pumice.diagnosis.forecast import read_and_forecast  # Loads the whole scheduler.

    starts = await read_and_forecast(client, waiting)
    return [replace(row, start=starts.get(row.job.uid)) for row in rows]


def _starts_in(row: Row) -> str:
    if not row.start:
        return ""
    if row.start.seconds is None:
        return "unknown"
    return age(row.start.seconds) if row.start.seconds else "now"


def columns(rows: list[Row], all_namespaces: bool) -> Columns[Row]:
    estimated = any(row.start for row in rows)
    return {**(NAMESPACE if all_namespaces else {}), **COLUMNS, **(ESTIMATE if estimated else {})}


ESTIMATE: Columns[Row] = {
    "StartsIn": _starts_in,
    # The first sentence only: `pumice why` has room for the rest.
    "Note": lambda row: row.start.message.partition(". ")[0] if row.start else "",
}
NAMESPACE: Columns[Row] = {"Namespace": lambda row: row.job.namespace}
# Scripts count vcctl's columns from the left, so a new one goes at the end.
COLUMNS: Columns[Row] = {
    "Name": lambda row: row.job.name,
    "Creation": lambda row: format_time(row.job.created).partition("T")[0],
    "Phase": lambda row: row.job.phase,
    "JobType": lambda row: row.job.labels.get(_JOB_TYPE) or "Batch",
    "Replicas": lambda row: sum(task.get("replicas", 0) for task in row.job.spec.raw_tasks),
    "Min": lambda row: row.job.status.min_available,
    "Pending": lambda row: row.job.status.pending,
    "Running": lambda row: row.job.status.running,
    "Succeeded": lambda row: row.job.status.succeeded,
    "Failed": lambda row: row.job.status.failed,
    "Unknown": lambda row: row.job.status.unknown,
    "RetryCount": lambda row: row.job.status.retry_count,
}
