"""Queue: a team's share of the cluster."""

from pumice.api.volcano.scheduling import Queue
from pumice.crds.common import resources, strings
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import boolean, count, dns_subdomain, integer, list_of, one_of, record, string

_NODE_GROUPS = {
    "requiredDuringSchedulingIgnoredDuringExecution": strings("Node groups for which this is a rule."),
    "preferredDuringSchedulingIgnoredDuringExecution": strings("Node groups for which this is a preference."),
}

_CLUSTER = record(
    None,
    {
        "name": string("The cluster's name."),
        "weight": integer("Its part of the work, relative to the others."),
        "capacity": resources("The most that it takes."),
    },
)

_SPEC = record(
    "What the queue is entitled to.",
    {
        "weight": integer(
            "Its share relative to other queues, under the proportion plugin.",
            default=1,
            minimum=1,
            maximum=65535,
        ),
        "deserved": resources("Its share in absolute amounts, under the capacity plugin."),
        "capability": resources("The most that its pods may hold at once."),
        "guarantee": record(
            "What is kept for it even while it is idle.",
            {"resource": resources("The amounts that are kept.")},
        ),
        "reclaimable": boolean(
            "Whether others may take back what it holds past its share. Defaults to true."
        ),
        "priority": count("Queues with a higher priority are served first."),
        "parent": dns_subdomain("The queue above it in the hierarchy."),
        "affinity": record(
            "Which node groups its pods run on.",
            {
                "nodeGroupAffinity": record("Node groups to run on.", _NODE_GROUPS),
                "nodeGroupAntiAffinity": record("Node groups to keep off.", _NODE_GROUPS),
            },
        ),
        "dequeueStrategy": one_of(
            "With fifo, the first waiting job holds room as it frees.",
            ["fifo", "traverse"],
            default="traverse",
        ),
        "extendClusters": list_of("Other clusters, for a dispatcher that forwards Jobs.", _CLUSTER),
        "type": string("A free-form category. It has no effect on scheduling.", max_length=253),
    },
)

_STATUS = record(
    "What the queue holds.",
    {
        "state": one_of("Only an Open queue admits gangs.", ["Open", "Closed", "Closing", "Unknown"]),
        "allocated": resources("What its bound pods request."),
        "pending": count("PodGroups in phase Pending."),
        "inqueue": count("PodGroups in phase Inqueue."),
        "running": count("PodGroups in phase Running."),
        "unknown": count("PodGroups in phase Unknown."),
        "completed": count("PodGroups in phase Completed."),
        "reservation": record(
            "Nodes set aside for the queue. Kept for compatibility with Volcano.",
            {"nodes": strings("Their names."), "resource": resources("What is free on them.")},
        ),
    },
)

DEFINITION = Definition(
    api=Queue.api,
    short_names=["q", "queue-v1beta1"],
    status_subresource=True,
    columns=[Column("PARENT", ".spec.parent")],
    schema=record(
        "A share of the cluster, and the gangs that draw on it.", {"spec": _SPEC, "status": _STATUS}
    ),
)
