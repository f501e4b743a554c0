"""CronJob: a Job at each time of a schedule."""

from pumice.api.volcano import cronjob
from pumice.crds import job
from pumice.crds.common import object_reference, strings
from pumice.crds.definition import Definition
from pumice.crds.schema import (
    atomic,
    boolean,
    checked,
    count,
    integer,
    list_of,
    map_of,
    one_of,
    record,
    string,
    timestamp,
)

_TEMPLATE = record(
    "What each Job is made from.",
    {
        "metadata": record(
            "Metadata of each Job.",
            {
                "labels": map_of("Labels of each Job.", string()),
                "annotations": map_of("Annotations of each Job.", string()),
                "name": string("Ignored: a Job is named <cronjob>-<scheduled Unix minute>."),
                "namespace": string("Ignored: a Job is in its CronJob's namespace."),
                "finalizers": strings("Ignored."),
            },
        ),
        "spec": job.SPEC,
    },
)

_SPEC = record(
    "What to run, and when.",
    {
        "schedule": checked(
            string("Minute, hour, day of month, month and day of week; or such as @daily or @every 90m."),
            {"self != ''": cronjob.NO_SCHEDULE, "!self.contains('TZ')": cronjob.ZONE_IN_SCHEDULE},
        ),
        "timeZone": checked(
            string("The schedule's time zone, such as Europe/Paris. Defaults to the controller's."),
            {"self != ''": cronjob.EMPTY_ZONE, "!self.matches('^(?i)local$')": cronjob.LOCAL_ZONE},
        ),
        "concurrencyPolicy": one_of(
            "While a Job is active, Allow starts another, Forbid waits and Replace deletes it.",
            ["Allow", "Forbid", "Replace"],
            default="Allow",
        ),
        "suspend": boolean("Start no Jobs. Those that have started go on.", default=False),
        "startingDeadlineSeconds": integer(
            "Skip a run that is later than this many seconds.", minimum=0, format="int64"
        ),
        "successfulJobsHistoryLimit": count("How many Completed Jobs to keep.", default=3),
        "failedJobsHistoryLimit": count("How many Failed Jobs to keep.", default=1),
        "jobTemplate": _TEMPLATE,
    },
    required=["jobTemplate", "schedule"],
)

_STATUS = record(
    "The runs so far.",
    {
        "active": atomic(list_of("The Jobs that have not finished.", object_reference(None))),
        "lastScheduleTime": timestamp("The scheduled time of the latest run that was started."),
        "lastSuccessfulTime": timestamp("When a Job last completed."),
    },
)

DEFINITION = Definition(
    api=cronjob.CronJob.api,
    short_names=["cronvcjob", "cronvj"],
    status_subresource=True,
    schema=checked(
        record("Starts a Job at each time of a schedule.", {"spec": _SPEC, "status": _STATUS}),
        {f"size(self.metadata.name) <= {cronjob.LONGEST_NAME}": cronjob.LONG_NAME},
    ),
)
