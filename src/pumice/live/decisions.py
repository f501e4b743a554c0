"""One log line for each decision. It is read from the writes that succeeded, so a retry adds none."""

import logging

from pumice.api import keys
from pumice.api.effects import Bind, Cause, Patch, Record
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Object
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue

log = logging.getLogger(__name__)

# Not every event: that of a refused create quotes the API server, which may quote the pod's environment.
_POLICY_EVENTS = ("ExecuteAction", "ActionCancelled", "CommandIssued", "CommandIgnored")


def bound(bind: Bind) -> None:
    if log.isEnabledFor(logging.DEBUG):
        _say("bound", bind.pod, "Pod bound", logging.DEBUG, node=bind.node)


def evicted(pod: Pod, cause: Cause) -> None:
    # A Job's action has a line of its own, and may take thousands of pods.
    level = logging.DEBUG if cause.rule.is_its_jobs else logging.INFO
    fields = {"rule": cause.rule, "plugin": cause.plugin, "node": pod.spec.node_name, "detail": cause.detail}
    _say("evicted", pod, "Pod evicted", level, **fields)


def tell(effect: object, now: float) -> PodGroup | None:
    """Returns the PodGroup, if this effect says that it has started."""
    match effect:
        case Patch(PodGroup() as group, {"status": {"phase": _}}):
            return group if _status(group, effect.body, now) else None
        case Record(Job() as job, reason, message) if reason in _POLICY_EVENTS:
            _say("policy", job, "Job action", reason=reason, detail=message)
        case Record(PodMigrationJob() as job, reason, message):
            detail = "" if reason == "FailedCreateReservation" else message  # It may quote the template.
            _say("migration", job, "Migration step", reason=reason, detail=detail)
        case Record(PodGroup() as group, reason, message) if reason.startswith("Defragment"):
            _say("defragment", group, "Defragment step", reason=reason, detail=message)
        case Record(Reservation() as reservation, "Scheduled", message):
            _say("reserved", reservation, "Reservation placed", detail=message)
        case Record(Queue() as queue, reason, message):
            _say("queue", queue, "Queue changed", reason=reason, detail=message)
    return None


def _status(group: PodGroup, body: Json, now: float) -> bool:
    status = body["status"]
    queue = body.get("spec", {}).get("queue") or group.spec.queue or keys.DEFAULT_QUEUE
    facts = {"queue": queue, "min_member": group.spec.min_member, "age_seconds": round(now - group.created)}
    true = {each["type"]: each for each in status.get("conditions") or () if each.get("status") == "True"}
    was = {each.type: each for each in group.status.conditions if each.status == "True"}
    if status["phase"] in ("Inqueue", "Running") and not group.admitted:
        _say("admitted", group, "Gang admitted", logging.INFO, **facts)
    if started := "Scheduled" in true and "Scheduled" not in was:
        _say("placed", group, "Gang placed", logging.INFO, **facts)
    if new := true.get("Unschedulable"):
        old, why = was.get("Unschedulable"), {"reason": new.get("reason"), "detail": new.get("message")}
        if not old or old.reason != why["reason"]:
            _say("waiting", group, "Gang waits", logging.INFO, **facts, **why)
    return started


def _say(decision: str, about: Object, message: str, level: int = logging.INFO, /, **more: object) -> None:
    fields = {"decision": decision, "kind": about.api.kind, "namespace": about.namespace, "name": about.name}
    log.log(level, message, extra={"fields": {k: v for k, v in (fields | more).items() if v != ""}})
