"""What `job list` shows."""

from dataclasses import dataclass

from pumice.api import keys
from pumice.api.batch import Job
from pumice.api.meta import Json
from pumice.api.times import format_time
from pumice.cli.connection import fetch, read
from pumice.cli.output import Columns
from pumice.kube.client import Client

_JOB_TYPE = "volcano.sh/job-type"


@dataclass(frozen=True, slots=True)
class Row:
    document: Json
    job: Job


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
