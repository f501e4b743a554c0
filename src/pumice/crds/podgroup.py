"""PodGroup: the gang, as the scheduler sees it."""

from pumice.api.volcano.scheduling import PodGroup
from pumice.crds.common import label_selector, network_topology, resources, strings
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import (
    atomic,
    count,
    dns_subdomain,
    integer,
    list_of,
    map_of,
    one_of,
    record,
    string,
    timestamp,
)

_SUB_GROUP_POLICY = record(
    None,
    {
        "name": string("The policy's name.", max_length=253),
        "labelSelector": label_selector("The pods that the policy covers."),
        "matchLabelKeys": atomic(strings("Pods that agree on these labels form one sub-group.")),
        "subGroupSize": integer("How many pods of a sub-group must start together.", default=1, minimum=1),
        "minSubGroups": count("How many sub-groups the gang needs.", default=0),
        "networkTopology": network_topology("How close the pods of a sub-group must be."),
    },
)

_SPEC = record(
    "What the gang needs in order to start.",
    {
        "minMember": count("No pod is bound until this many can be."),
        "minTaskMember": map_of("The same minimum for each task, by name.", integer()),
        "minResources": resources("What the Queue must have room for before the gang is admitted."),
        "queue": dns_subdomain("The Queue whose share the gang uses.", default="default"),
        "priorityClassName": string("The PriorityClass of the gang.", max_length=253),
        "networkTopology": network_topology("How close the gang's pods must be in the network."),
        "subGroupPolicy": list_of(
            "Splits the gang into parts that are each placed whole.", _SUB_GROUP_POLICY
        ),
    },
)

_CONDITION = record(
    None,
    {
        "type": string("Such as Scheduled or Unschedulable."),
        "status": string("True, False or Unknown."),
        "reason": string("Why, in one word for programs."),
        "message": string("Why, in a sentence for people."),
        "lastTransitionTime": timestamp("When the condition last changed."),
        "transitionID": string("Identifies that change."),
    },
)

_STATUS = record(
    "What the scheduler has made of the gang.",
    {
        "phase": one_of(
            "Pending awaits admission, Inqueue awaits nodes, and Unknown runs only in part.",
            ["Pending", "Running", "Unknown", "Inqueue", "Completed"],
        ),
        "conditions": list_of("Whether the gang was scheduled, or why it waits.", _CONDITION),
        "running": count("Pods that run."),
        "succeeded": count("Pods that have succeeded."),
        "failed": count("Pods that have failed."),
    },
)

# No status subresource: operators such as KubeRay set the phase as they create the group.
DEFINITION = Definition(
    api=PodGroup.api,
    short_names=["pg", "podgroup-v1beta1"],
    columns=[
        Column("STATUS", ".status.phase"),
        Column("minMember", ".spec.minMember", "integer"),
        Column("RUNNINGS", ".status.running", "integer"),
        Column("AGE", ".metadata.creationTimestamp", "date"),
        Column("QUEUE", ".spec.queue", wide=True),
    ],
    schema=record(
        "A gang: pods that start together or not at all. "
        "A pod joins through its annotation scheduling.k8s.io/group-name.",
        {"spec": _SPEC, "status": _STATUS},
    ),
)
