"""JobFlow: Jobs that run in the order of their dependencies. JobTemplate: what each is made from."""

from pumice.api.volcano.flow import JobFlow, JobTemplate
from pumice.crds import job
from pumice.crds.common import strings
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import count, integer, list_of, map_of, one_of, passthrough, record, string, timestamp

_TASK_NAME = string("A task of the target.", max_length=253)
_PORT = integer("A port of its pods.", minimum=0, maximum=65535, format=None)
_HEADER = record(
    "A header to send.",
    {"name": string("Its name."), "value": string("Its value.")},
    required=["name", "value"],
)

_PROBE = record(
    "Stored and ignored, as in Volcano. The flow reports it.",
    {
        "httpGetList": list_of(
            "HTTP requests.",
            record(
                None,
                {"taskName": _TASK_NAME, "path": string("The path."), "port": _PORT, "httpHeader": _HEADER},
            ),
        ),
        "tcpSocketList": list_of(
            "TCP connections.", record(None, {"taskName": _TASK_NAME, "port": _PORT}, required=["port"])
        ),
        "taskStatusList": list_of(
            "Phases of tasks.",
            record(None, {"taskName": _TASK_NAME, "phase": string("The phase.", max_length=63)}),
        ),
    },
)

_STEP = record(
    None,
    {
        "name": string("A JobTemplate in this namespace. Its Job is named <flow>-<name>.", min_length=1),
        "dependsOn": record(
            "What the step waits for.",
            {"targets": strings("Steps whose Jobs must all have completed."), "probe": _PROBE},
        ),
        "patch": record(
            "Stored and ignored, as in Volcano. The flow reports it.",
            {"jobSpec": passthrough("Fields of a Job's spec.")},
        ),
    },
    required=["name"],
)

_SPEC = record(
    "What to run.",
    {
        "flows": list_of("The steps.", _STEP),
        "jobRetainPolicy": one_of(
            "delete removes the Jobs once the flow has succeeded. Defaults to retain.", ["retain", "delete"]
        ),
    },
)

_PERIOD = record(
    None,
    {
        "state": string("The phase."),
        "startTimestamp": timestamp("When it began."),
        "endTimestamp": timestamp("When it ended."),
    },
)

_RECORD = record(
    None,
    {
        "name": string("The Job."),
        "state": string("Its phase."),
        "startTimestamp": timestamp("When it was created."),
        "endTimestamp": timestamp("When it finished."),
        "restartCount": count("How often it has been restarted."),
        "runningHistories": list_of("Its latest phases, oldest first.", _PERIOD),
    },
)

_SUMMARY = record(
    None,
    {
        "phase": string("The Job's phase."),
        "createTime": timestamp("When it was created."),
        "runningDuration": string("The time from creation to the last change of phase."),
        "taskStatusCount": job.TASK_COUNTS,
    },
)

_STATUS = record(
    "How far the flow has come.",
    {
        "state": record(
            "Where the flow is now.",
            {"phase": one_of("Its stage.", ["Succeed", "Terminating", "Failed", "Running", "Pending"])},
        ),
        "pendingJobs": strings("Jobs that wait."),
        "runningJobs": strings("Jobs that run."),
        "failedJobs": strings("Jobs that have failed."),
        "completedJobs": strings("Jobs that have completed."),
        "terminatedJobs": strings("Jobs that were terminated."),
        "unKnowJobs": strings("Jobs that are restarting or suspended, or have no phase yet."),
        "jobStatusList": list_of("Each Job. A finished one stays here when it is deleted.", _RECORD),
        "conditions": map_of("Each Job's phase and pods, by its name.", _SUMMARY),
    },
)

FLOW = Definition(
    api=JobFlow.api,
    short_names=["jf"],
    status_subresource=True,
    columns=[Column("Status", ".status.state.phase"), Column("Age", ".metadata.creationTimestamp", "date")],
    schema=record("Jobs that run in the order of their dependencies.", {"spec": _SPEC, "status": _STATUS}),
)

TEMPLATE = Definition(
    api=JobTemplate.api,
    short_names=["jt"],
    status_subresource=True,
    schema=record(
        "The spec of a Job, for JobFlows to run.",
        {
            "spec": job.SPEC,
            "status": record("Its use.", {"jobDependsOnList": strings("The Jobs that were made from it.")}),
        },
    ),
)
