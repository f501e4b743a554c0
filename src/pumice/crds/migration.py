"""PodMigrationJob: move a pod, having first reserved room for its replacement."""

from pumice.api.koordinator.migration import PodMigrationJob
from pumice.crds.common import condition_fields, object_reference, strings
from pumice.crds.definition import Column, Definition
from pumice.crds.schema import anything, atomic, boolean, integer, list_of, record, string

_DELETE_OPTIONS = record(
    "Kubernetes' DeleteOptions, for the eviction.",
    {
        "apiVersion": string("The API version of the options."),
        "kind": string("DeleteOptions."),
        "gracePeriodSeconds": integer("How long the pod has to stop, in place of its own.", format="int64"),
        "preconditions": record(
            "What must hold of the pod.",
            {"uid": string("Its UID."), "resourceVersion": string("Its resource version.")},
        ),
        "propagationPolicy": string(
            "What becomes of the pod's dependents: Orphan, Background or Foreground."
        ),
        "orphanDependents": boolean("The older form of propagationPolicy: Orphan."),
        "dryRun": atomic(strings("All, to have the eviction checked and not made.")),
        "ignoreStoreReadErrorWithClusterBreakingPotential": boolean("Delete a pod that etcd cannot read."),
    },
)

_RESERVATION_OPTIONS = record(
    "Where the replacement goes. By default, into a Reservation made from the pod.",
    {
        "reservationRef": object_reference(
            "A Reservation that exists. It must be on another node than the pod."
        ),
        "template": anything("The metadata and spec of the Reservation to make."),
        "preemptionOptions": record("Has no effect.", {}),
    },
)

_SPEC = record(
    "Which pod to move, and how.",
    {
        "podRef": object_reference("The pod to move, by namespace and name."),
        "mode": string(
            "ReservationFirst, the default, evicts once room is reserved. EvictDirectly does not wait."
        ),
        "ttl": string(
            "The job fails this long after its creation, such as 5m. Without it, it is deleted after 30m."
        ),
        "paused": boolean("Take no further step for now."),
        "deleteOptions": _DELETE_OPTIONS,
        "reservationOptions": _RESERVATION_OPTIONS,
    },
    required=["podRef"],
)

_CONDITION = record(
    None, condition_fields("The step, such as ReservationScheduled or Eviction."), required=["type", "status"]
)
for _time in ("lastProbeTime", "lastTransitionTime"):
    _CONDITION["properties"][_time]["nullable"] = True

_PREEMPTED = record(
    None,
    {
        "namespace": string("The Reservation's namespace."),
        "name": string("The Reservation's name."),
        "nodeName": string("The Reservation's node."),
        "phase": string("The Reservation's phase."),
        "preemptedPodRef": object_reference("The pod that was preempted."),
        "podsRef": list_of("The pods that use the Reservation.", object_reference(None)),
    },
)

_STATUS = record(
    "How far the move has come.",
    {
        "phase": string("Pending, Running, Succeeded or Failed. Set it to Aborted to stop the job."),
        "status": string("The latest step."),
        "reason": string("Why it waits or failed, in one word for programs."),
        "message": string("The same, in a sentence for people."),
        "conditions": list_of("Each step so far.", _CONDITION),
        "nodeName": string("The node that the pod moves to."),
        "podRef": object_reference("The replacement."),
        "preemptedPodsRef": list_of("Never set: a migration preempts no pod.", object_reference(None)),
        "preemptedPodsReservation": list_of("Never set: a migration preempts no pod.", _PREEMPTED),
    },
)

DEFINITION = Definition(
    api=PodMigrationJob.api,
    short_names=["pmj"],
    status_subresource=True,
    columns=[
        Column("Phase", ".status.phase"),
        Column("Status", ".status.status"),
        Column("Age", ".metadata.creationTimestamp", "date"),
        Column("Node", ".status.nodeName"),
        Column("Reservation", ".spec.reservationOptions.reservationRef.name"),
        Column("PodNamespace", ".spec.podRef.namespace"),
        Column("Pod", ".spec.podRef.name"),
        Column("NewPod", ".status.podRef.name"),
        Column("TTL", ".spec.ttl"),
    ],
    schema=record(
        "A request to move one pod: reserve room elsewhere, evict it, and see its replacement land.",
        {"spec": _SPEC, "status": _STATUS},
    ),
)
