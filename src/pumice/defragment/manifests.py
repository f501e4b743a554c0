"""The Reservations and PodMigrationJobs that carry a plan out."""

import msgspec

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.times import format_duration, parse_duration
from pumice.defragment.plan import FIRST_HOLD, Move, Plan

_GRACE = 300
"""They outlive the plan, so that their own expiry matters only if nobody is there to release them."""


def hold_name(plan: Plan, index: int) -> str:
    return f"{FIRST_HOLD}-{plan.id}-{index}" if index else FIRST_HOLD


def job_name(plan: Plan, index: int) -> str:
    return f"defragment-{plan.id}-{index}"


def hold(plan: Plan, index: int) -> Json:
    """A hold is charged to no queue. The gang passes its quota when the plan is made, and when it starts."""
    held = plan.holds[index]
    annotations = {keys.HOLD: "true"}
    if not index:
        annotations[keys.DEFRAGMENT_PLAN] = msgspec.json.encode(plan).decode()
    pod = {
        "schedulerName": plan.scheduler_name,
        "nodeName": held.node,
        "tolerations": list(plan.tolerations),
        "containers": [{"name": "hold", "resources": {"requests": held.request}}],
    }
    return {
        "metadata": _metadata(plan, hold_name(plan, index), annotations),
        "spec": {
            "template": {"metadata": {"namespace": plan.namespace}, "spec": pod},
            "owners": [{"object": {"namespace": plan.namespace, "name": name}} for name in held.pods],
            "allocatePolicy": "Restricted",
            "preAllocation": True,
            "allocateOnce": False,
            "ttl": _ttl(plan),
        },
    }


def job(plan: Plan, index: int) -> Json:
    move = plan.moves[index]
    annotations = {keys.EVICT_TRIGGER: "Defragment", keys.EVICT_REASON: reason(plan, move)}
    targets = dict.fromkeys(other.target for other in plan.moved_with(move))
    # A requirement on a node's name takes one value.
    elsewhere = [_named("NotIn", held.node) for held in plan.holds]
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchFields": elsewhere}]},
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": {"matchFields": [_named("In", node)]}} for node in targets
        ],
    }
    narrowed = {"spec": {"affinity": {"nodeAffinity": affinity}}}
    return {
        "metadata": _metadata(plan, job_name(plan, index), annotations),
        "spec": {
            "podRef": {"namespace": move.namespace, "name": move.pod, "uid": move.uid},
            "mode": "ReservationFirst",
            "reservationOptions": {"template": {"spec": {"template": narrowed}}},
            "ttl": _ttl(plan),
        },
    }


def reason(plan: Plan, move: Move) -> str:
    why = f"with Pod {move.along_with}, " if move.along_with else ""
    return f"Moving off {move.source} {why}to make room for PodGroup {plan.gang}."


def _named(operator: str, node: str) -> Json:
    return {"key": "metadata.name", "operator": operator, "values": [node]}


def _metadata(plan: Plan, name: str, annotations: dict[str, str]) -> Json:
    return {"name": name, "labels": {keys.DEFRAGMENT: plan.id}, "annotations": annotations}


def _ttl(plan: Plan) -> str:
    return format_duration(parse_duration(plan.timeout) + _GRACE)
