"""CronJobs: a Job at each time of a schedule."""

from datetime import datetime
from typing import ClassVar

from pumice.api.meta import Api, Json, Object, Reference, Struct

LONGEST_NAME = 52
LONG_NAME = f"the name must be no more than {LONGEST_NAME} characters, to leave room for each Job's suffix"
NO_SCHEDULE = "schedule is required"
ZONE_IN_SCHEDULE = "schedule should not contain TZ or CRON_TZ: use the timeZone field"
EMPTY_ZONE = "timeZone must be nil or non-empty string"
LOCAL_ZONE = "timeZone must be an explicit time zone, such as Europe/Paris, and not Local"


class TemplateMeta(Struct, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class CronJobTemplate(Struct, frozen=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: Json = {}


class CronJobSpec(Struct, frozen=True):
    schedule: str = ""
    time_zone: str | None = None
    concurrency_policy: str = "Allow"
    suspend: bool = False
    starting_deadline_seconds: int | None = None
    successful_jobs_history_limit: int = 3
    failed_jobs_history_limit: int = 1
    job_template: CronJobTemplate = CronJobTemplate()


class CronJobStatus(Struct, frozen=True):
    active: tuple[Reference, ...] = ()
    last_schedule_time: datetime | None = None
    last_successful_time: datetime | None = None


class CronJob(Object, frozen=True):
    api: ClassVar[Api] = Api("batch.volcano.sh/v1alpha1", "CronJob", "cronjobs", optional=True)
    spec: CronJobSpec = CronJobSpec()
    status: CronJobStatus = CronJobStatus()
