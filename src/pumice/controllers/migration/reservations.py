"""The Reservations that a job makes: room for one pod's replacement, on another node."""

import msgspec

from pumice.api import keys
from pumice.api.effects import Create
from pumice.api.koordinator.migration import Member, Plan, PodMigrationJob
from pumice.api.koordinator.reservation import Reservation, ReservationSpec
from pumice.api.koordinator.reservation_use import ignores_reservations, needs_reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, ObjectMeta, Struct
from pumice.api.patches import as_json
from pumice.api.times import positive_duration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_NAMES_AT_RANDOM = {("apps/v1", "ReplicaSet"), ("v1", "ReplicationController"), ("batch/v1", "Job")}
_NOT_COPIED = (
    keys.GROUP_NAME,
    "gang.scheduling.koordinator.sh/",
    "pod-group.scheduling.sigs.k8s.io",
    "scheduling.koordinator.sh/",
    "kubectl.kubernetes.io/",
    "pumice.dev/",
)


class Template(Struct, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: ReservationSpec = ReservationSpec()


def template_of(job: PodMigrationJob) -> Template:
    """Raises ValueError. The schema lets anything through."""
    template = msgspec.convert(_without_nulls(job.spec.reservation_options.template or {}), Template)
    msgspec.convert(template.spec.template or {}, Pod)
    return template


def keeps_name(pod: Pod) -> bool:
    owner = pod.controller
    if owner and (owner.api_version, owner.kind) in _NAMES_AT_RANDOM:
        return False
    return not pod.metadata.generate_name or bool(owner and owner.kind == "StatefulSet")


def takes_any_room(pod: Pod) -> bool:
    """Whether its replacement has no wish of its own that could keep it from a generated Reservation."""
    return not (ignores_reservations(pod) or needs_reservation(pod))


def maker_of(reservation: Reservation) -> tuple[str, str]:
    """The name and UID of the job that generated it. Unlike an owner reference, this survives orphaning."""
    name, _, uid = reservation.annotations.get(keys.MIGRATION_JOB, "").partition("/")
    return name, uid


def starts_closed(member: Member) -> bool:
    """Any pod of the controller owns such a Reservation, so it takes none until the eviction is at hand."""
    return member.generated and bool(member.node) and not member.keeps_name


def create(job: PodMigrationJob, plan: Plan, member: Member, pod: Pod, queue: str, now: float) -> Create:
    template, first = template_of(job), member == plan.members[0]
    given = _without_nulls(job.spec.reservation_options.template or {}).get("spec", {})
    annotations = {
        keys.QUEUE_ANNOTATION: queue,
        **template.metadata.annotations,
        keys.REPLACES: pod.uid,
        keys.MIGRATION_JOB: f"{job.name}/{job.uid}",
    }
    if (size := sum(each.generated for each in plan.members)) > 1:
        annotations |= {keys.GANG_NAME: f"migration-{job.uid}", keys.GANG_MIN_AVAILABLE: str(size)}
    labels = {
        keys.RESERVATION_ORDER: str(int(now * 1000)),
        **template.metadata.labels,
        "app.kubernetes.io/created-by": "koord-descheduler",
    }
    spec = given | {
        "template": _pod_template(pod, template.spec.template or {}, first, plan.members[0].node),
        "owners": (first and given.get("owners")) or [_owner(pod, member)],
        "allocateOnce": True,
        "unschedulable": starts_closed(member),
    }
    if not given.keys() & {"ttl", "expires"} and positive_duration(job.spec.ttl):
        spec["ttl"] = job.spec.ttl.strip()
    metadata = {
        "name": member.reservation,
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [job.as_owner()],
    }
    return Create(Reservation, {"metadata": metadata, "spec": spec})


def _owner(pod: Pod, member: Member) -> Json:
    itself = {"namespace": pod.namespace, "name": pod.name}
    if not member.node:
        return {"object": itself | {"uid": pod.uid}}
    if not (parent := pod.controller):
        return {"object": itself}
    controller = {"apiVersion": parent.api_version, "kind": parent.kind, "name": parent.name}
    owner: Json = {"controller": controller | {"uid": parent.uid, "namespace": pod.namespace}}
    if member.keeps_name:
        owner["object"] = itself
    elif place := {key: pod.labels[key] for key in (_COMPLETION_INDEX, keys.TASK_SPEC) if key in pod.labels}:
        owner["labelSelector"] = {"matchLabels": place}
    return owner


def _pod_template(pod: Pod, given: Json, first: bool, vacated: str) -> Json:
    """A user's template with containers stands for the job's own pod. One without narrows every member's."""
    wanted: Json = as_json(given.get("spec", {}))
    if wanted.get("containers") and first:
        metadata, spec = given.get("metadata", {}), wanted
    else:
        metadata = {"labels": _copied(pod.labels), "annotations": _copied(pod.annotations)}
        spec = _spec_of(pod)
        if not wanted.get("containers"):
            _narrow(spec, wanted)
    spec.setdefault("schedulerName", pod.spec.scheduler_name)
    # One that is pinned to the source gets the same-node stop, rather than a wait for the impossible.
    if pod.spec.node_name and not spec.get("nodeName"):
        # If a peer could take the node that the job is to vacate, the gang might only swap places.
        nodes = sorted({pod.spec.node_name, vacated})
        elsewhere = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
        _require(spec, [{"matchFields": elsewhere}])
    return {"metadata": {"namespace": pod.namespace, **metadata}, "spec": spec}


def _spec_of(pod: Pod) -> Json:
    """Only what placement reads, so no command or environment shows in a cluster-wide object."""
    spec: Json = as_json(pod.spec)
    spec.pop("nodeName", None)
    spec.pop("schedulingGates", None)
    # The replacement gets ephemeral claims of its own.
    spec["volumes"] = [volume for volume in spec.get("volumes", ()) if "persistentVolumeClaim" in volume]
    return spec


def _narrow(spec: Json, wanted: Json) -> None:
    if "nodeName" in wanted:
        spec["nodeName"] = wanted["nodeName"]
    if selector := wanted.get("nodeSelector"):
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in selector.items()]
        _require(spec, [{"matchExpressions": expressions}])
    if terms := _required(wanted).get("nodeSelectorTerms"):
        _require(spec, terms)
    if preferred := wanted["affinity"]["nodeAffinity"].get(_PREFERRED):
        own = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        own[_PREFERRED] = [*own.get(_PREFERRED, ()), *preferred]


def _required(spec: Json) -> Json:
    found: Json = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {}).setdefault(_REQUIRED, {})
    return found


def _require(spec: Json, terms: list[Json]) -> None:
    """Terms are alternatives, so each of the pod's is joined with each of these."""
    required = _required(spec)
    required["nodeSelectorTerms"] = [
        {part: [*own.get(part, ()), *term.get(part, ())] for part in own | term}
        for own in required.get("nodeSelectorTerms") or [{}]
        for term in terms
    ]


def _copied(given: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in given.items() if not key.startswith(_NOT_COPIED)}


def _without_nulls(document: Json) -> Json:
    """Go clients write an unset time or list as null."""
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in document.items()
        if value is not None
    }
