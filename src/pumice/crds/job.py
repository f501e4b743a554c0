"""Job: tasks of pods that start together and share a lifecycle."""

from pumice.api.volcano import refusals
from pumice.api.volcano.batch import Job
from pumice.crds.common import network_topology, pod_template, strings
from pumice.crds.definition import Column, Definition
from pumice.crds.policy import literal
from pumice.crds.schema import (
    Schema,
    checked,
    count,
    dns_label,
    dns_subdomain,
    integer,
    list_of,
    map_of,
    one_of,
    passthrough,
    record,
    string,
    timestamp,
)

# The API server takes only rules whose cost is bounded, and the cost grows with these.
MOST_TASKS = 256
MOST_POLICIES = 32
MOST_VOLUMES = 128
_MOST_EVENTS = 16

_EVENTS = [
    "*",
    "PodPending",
    "PodRunning",
    "PodFailed",
    "PodEvicted",
    "Unknown",
    "TaskCompleted",
    "OutOfSync",
    "CommandIssued",
    "JobUpdated",
    "TaskFailed",
]
_PHASES = [
    "Pending",
    "Aborting",
    "Aborted",
    "Running",
    "Restarting",
    "Completing",
    "Completed",
    "Terminating",
    "Terminated",
    "Failed",
]

_POLICY = record(
    None,
    {
        "event": one_of("The event to react to.", _EVENTS),
        "events": list_of(
            "Several events, any of which is reacted to.", one_of(None, _EVENTS), max_items=_MOST_EVENTS
        ),
        "exitCode": integer("React to a pod that fails with this code, in place of an event."),
        "action": string(
            "AbortJob, CompleteJob, RestartJob, ResumeJob, TerminateJob, "
            "RestartTask, RestartPartition or RestartPod."
        ),
        "timeout": string("How long to wait for recovery before acting, such as 90s or 1h30m."),
    },
)

_HAS_EVENTS = "(has(self.event) || has(self.events) && size(self.events) > 0)"
_POLICY_RULES = {
    f"!({_HAS_EVENTS} && has(self.exitCode))": refusals.EVENT_AND_CODE,
    f"{_HAS_EVENTS} || has(self.exitCode)": refusals.NO_TRIGGER,
    "!has(self.exitCode) || self.exitCode != 0": refusals.ZERO_CODE,
    f"(!has(self.event) || self.event in {literal(refusals.EVENTS)}) && "
    f"(!has(self.events) || self.events.all(e, e in {literal(refusals.EVENTS)}))": refusals.BAD_EVENT,
    f"has(self.action) && self.action in {literal(refusals.ACTIONS)}": refusals.BAD_ACTION,
}


def _policies(doc: str) -> Schema:
    def naming(event: str) -> str:
        return f"has(p.event) && p.event == '{event}' || has(p.events) && '{event}' in p.events"

    rules = {
        f"!self.exists(p, {naming(event)}) || self.exists_one(p, {naming(event)})": (
            refusals.DUPLICATE_EVENT.format(event)
        )
        for event in refusals.EVENTS
    }
    same_code = "has(q.exitCode) && q.exitCode == p.exitCode"
    rules[f"self.all(p, !has(p.exitCode) || self.exists_one(q, {same_code}))"] = refusals.DUPLICATE_CODE
    only_star = "(!has(p.event) || p.event == '*') && (!has(p.events) || p.events.all(e, e == '*'))"
    rules[f"!self.exists(p, {naming('*')}) || self.all(p, {only_star})"] = refusals.CROWDED_STAR
    return checked(list_of(doc, checked(_POLICY, _POLICY_RULES), max_items=MOST_POLICIES), rules)


_TASK = record(
    None,
    {
        "name": dns_label("Pods are named <job>-<name>-<index>. Defaults to default<position>."),
        "replicas": count("How many pods the task has."),
        "minAvailable": count("How many of them the gang needs. Defaults to all."),
        "template": pod_template("What the task's pods are made from."),
        "policies": _policies("Policies for this task's pods, tried before the Job's."),
        "maxRetry": count("Container restarts, over all its pods, that raise TaskFailed. Defaults to 3."),
        "dependsOn": record(
            "Tasks that must be ready before this task's pods are created.",
            {
                "name": strings("The names of those tasks."),
                "iteration": string("any waits for one of them; otherwise all are waited for."),
            },
        ),
        "topologyPolicy": one_of(
            "How strictly a pod's resources must share a NUMA node.",
            ["none", "best-effort", "restricted", "single-numa-node"],
        ),
        "partitionPolicy": record(
            "Splits the pods, by index, into partitions that are each placed whole.",
            {
                "totalPartitions": integer("How many partitions there are.", minimum=1),
                "partitionSize": integer("How many pods each has.", minimum=1),
                "minPartitions": count("How many partitions the gang needs.", default=0),
                "networkTopology": network_topology("How close the pods of a partition must be."),
            },
            required=["totalPartitions", "partitionSize"],
        ),
    },
)

_VOLUME = record(
    None,
    {
        "mountPath": string("Where containers see the volume.", min_length=1, pattern="^[^:]+$"),
        "volumeClaimName": string("An existing PersistentVolumeClaim.", max_length=253),
        "volumeClaim": passthrough("A claim to create for this Job; see `kubectl explain pvc.spec`."),
    },
    required=["mountPath"],
)

SPEC = record(
    "What to run.",
    {
        "tasks": checked(
            list_of("The Job's roles, each a set of like pods.", _TASK, min_items=1, max_items=MOST_TASKS),
            {"size(self) > 0": refusals.NO_TASKS},
        ),
        "minAvailable": count(
            "How many pods must start together, and must succeed. Defaults to the sum over the tasks."
        ),
        "minSuccess": integer("The Job completes as soon as this many pods have succeeded.", minimum=1),
        "maxRetry": count("How many attempts the Job gets, the first included.", default=3),
        "queue": dns_subdomain("The Queue whose share the Job uses.", default="default"),
        "priorityClassName": dns_subdomain("The PriorityClass of the gang, and of pods that name none."),
        "schedulerName": string("The scheduler of pods that name none. Defaults to volcano.", max_length=63),
        "policies": _policies("What to do when something happens to a pod. The first match wins."),
        "plugins": map_of("Job plugins by name, each with its arguments.", list_of(None, string())),
        "volumes": list_of("Claims that are mounted in every pod.", _VOLUME, max_items=MOST_VOLUMES),
        "networkTopology": network_topology("How close the Job's pods must be in the network."),
        "runningEstimate": string("How long the Job is expected to run, such as 2h."),
        "ttlSecondsAfterFinished": count("Delete the Job this many seconds after it has finished."),
    },
)

TASK_COUNTS = map_of(
    "Pod counts by task.", record(None, {"phase": map_of("Pod counts by phase.", integer())})
)

_STATUS = record(
    "How far the Job has come.",
    {
        "state": record(
            "Where the Job is now.",
            {
                "phase": one_of("The stage of its lifecycle.", _PHASES),
                "reason": string("Why, in one word for programs."),
                "message": string("Why, in a sentence for people."),
                "lastTransitionTime": timestamp("When the phase began."),
            },
        ),
        "conditions": list_of(
            "The phases so far, oldest first.",
            record(
                None,
                {"status": string("The phase."), "lastTransitionTime": timestamp("When it began.")},
                required=["status"],
            ),
        ),
        "minAvailable": count("The size of the gang."),
        "pending": count("Pods that have not started."),
        "running": count("Pods that run."),
        "succeeded": count("Pods that have succeeded."),
        "failed": count("Pods that have failed."),
        "terminating": count("Pods that are being deleted."),
        "unknown": count("Pods whose phase is not known."),
        "taskStatusCount": TASK_COUNTS,
        "retryCount": count("How often the Job has been restarted."),
        "version": count("Rises when the Job's pods are torn down, which tells old pods from new."),
        "runningDuration": string("The time from creation to the last change of phase."),
        "controlledResources": map_of("The controller's own records, such as what it has created.", string()),
    },
)

DEFINITION = Definition(
    api=Job.api,
    short_names=["vcjob", "vj"],
    status_subresource=True,
    columns=[
        Column("STATUS", ".status.state.phase"),
        Column("minAvailable", ".status.minAvailable", "integer"),
        Column("RUNNINGS", ".status.running", "integer"),
        Column("AGE", ".metadata.creationTimestamp", "date"),
        Column("QUEUE", ".spec.queue", wide=True),
    ],
    schema=record("A batch job whose pods are scheduled as a gang.", {"spec": SPEC, "status": _STATUS}),
)
