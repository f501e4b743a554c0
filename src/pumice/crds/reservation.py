"""Reservation: room on one node, kept for the pods that own it."""

from pumice.api.koordinator.reservation import Reservation
from pumice.crds.common import condition_fields, label_selector, object_reference, owner_reference, resources
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import anything, boolean, list_of, one_of, record, string, timestamp

_CONTROLLER = owner_reference("The pods that have this owner reference.")
_CONTROLLER["properties"]["namespace"] = string("The pods' namespace.")

_OWNER = record(
    None,
    {
        "object": object_reference("One pod. An empty field matches any value."),
        "controller": _CONTROLLER,
        "labelSelector": label_selector("The pods with these labels, in any namespace."),
    },
) | {"minProperties": 1}

_TAINT = record(
    None,
    {
        "key": string("What a toleration names."),
        "value": string("What a toleration with the operator Equal must match."),
        "effect": string("NoSchedule or NoExecute. Neither evicts a pod."),
        "timeAdded": timestamp("When the taint was added."),
    },
    required=["key", "effect"],
)

_PRE_ALLOCATION_POLICY = record(
    "Which running pods preAllocation may adopt.",
    {
        "enableMultiple": boolean("Adopt several pods, not one.", default=False),
        "mode": one_of(
            "Default adopts owners; Cluster adopts pods labelled pod.koordinator.sh/is-pre-allocatable.",
            ["Default", "Cluster"],
            default="Default",
        ),
    },
)

_SPEC = record(
    "What to reserve, for whom and for how long.",
    {
        "template": anything("A pod template. The room is what that pod requests, on a node that suits it."),
        "owners": list_of(
            "The pods that may use the room: those that match every part of some entry.", _OWNER, min_items=1
        ),
        "ttl": string("How long it lasts from its creation, such as 30m. 0s is for ever.", default="24h"),
        "expires": timestamp("When it ends."),
        "allocateOnce": boolean(
            "The first pod ends it and frees the rest. If false, owners share it.", default=True
        ),
        "allocatePolicy": one_of(
            "Aligned lets a pod top up from the node's free room; Restricted does not.",
            ["Aligned", "Restricted"],
        ),
        "preAllocation": boolean(
            "It may be placed over a running owner, which then uses it. Needs Restricted."
        ),
        "preAllocationPolicy": _PRE_ALLOCATION_POLICY,
        "unschedulable": boolean("Keep the room, but take no new pods."),
        "taints": list_of("A pod with a reservation affinity must tolerate these.", _TAINT),
    },
    required=["template", "owners"],
)

_STATUS = record(
    "Where the room is, and who uses it.",
    {
        "phase": string(
            "Pending awaits a node, Available keeps room, Succeeded was used, and Failed has expired.",
            default="Pending",
        ),
        "conditions": list_of(
            "Whether it was placed, or why it waits.", record(None, condition_fields("Scheduled or Ready."))
        ),
        "nodeName": string("The node that has the room."),
        "allocatable": resources("What is reserved."),
        "allocated": resources("What its pods use of that."),
        "currentOwners": list_of("The pods that use it.", object_reference(None)),
    },
)

DEFINITION = Definition(
    api=Reservation.api,
    status_subresource=True,
    columns=[
        Column("Phase", ".status.phase"),
        Column("Age", ".metadata.creationTimestamp", "date"),
        Column("Node", ".status.nodeName"),
        Column("TTL", ".spec.ttl"),
        Column("Expires", ".spec.expires"),
    ],
    schema=record(
        "Room on one node, placed like a pod and kept for the pods that own it.",
        {"spec": _SPEC, "status": _STATUS},
    ),
)
