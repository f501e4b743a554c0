"""Carrying out one request on the in-memory API server."""

from pumice.api.effects import Bind, ConfirmGone, Create, Delete, Evict, Patch, Read, ReadAll, Request, Result
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.configuration import with_ssh_keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import key_of
from pumice.simulator.admission import Refused
from pumice.simulator.server import ApiServer, Stored


def perform(server: ApiServer, request: Request, result: Result) -> None:
    """Note the answer in `result`, or raise `Refused`."""
    match request:
        case Patch():
            _note(_patch(server, request), result)
        case Bind(pod, node, annotations):
            server.bind(pod.key, node, pod.uid, annotations)
        case Create():
            _note(_create(server, request), result)
        case Delete(target, grace, propagation):
            found = server[type(target)].get(target.key)
            if found and target.uid in ("", found.object.uid) and not _anothers(server, request):
                server.delete(type(target), target.key, target.uid, grace, propagation)
            result.deleted.append(target)
        case Evict(target):
            _evict(server, request)
            result.deleted.append(target)
        case Read(target):
            found = server[type(target)].get(target.key)
            result.found = found.object if found else None
        case ReadAll(kind):
            result.documents = [(stored.object, stored.document) for stored in server[kind].values()]
        case ConfirmGone(target):
            found = server[type(target)].get(target.key)
            if found and target.uid in ("", found.object.uid):
                raise Refused(409, f"{target.api.kind} {target.key} still exists")


def _anothers(server: ApiServer, request: Patch | Delete) -> bool:
    found = server[type(request.target)].get(request.target.key) if request.owner else None
    return found is not None and not found.object.controlled_by(request.owner)


def _patch(server: ApiServer, request: Patch) -> Stored:
    kind, key, uid = type(request.target), request.target.key, request.target.uid
    # The live driver makes this a conflict, whatever the API server would have made of the UID.
    if (found := server[kind].get(key)) and (uid not in ("", found.object.uid) or _anothers(server, request)):
        raise Refused(409, f"{key} has been replaced by a namesake")
    return server.patch(kind, key, request.document, request.subresource, request.strategic)


def _create(server: ApiServer, request: Create) -> Stored:
    body = request.body
    if request.ssh_keys:  # Stand-ins: they cost nothing, replay alike, and differ for each Secret.
        body = with_ssh_keys(body, f"private key {server.version}\n", f"public key {server.version}\n")
    try:
        return server.create(request.kind, body)
    except Refused as refusal:
        if refusal.status != 409:
            raise
        metadata = request.body["metadata"]
        namespace = metadata.get("namespace", "default") if request.kind.api.namespaced else ""
        existing = server[request.kind][key_of(namespace, metadata["name"])]
        owners = metadata.get("ownerReferences") or ()
        wanted = next((owner["uid"] for owner in owners if owner.get("controller")), None)
        actual = existing.object.controller
        if wanted != (actual.uid if actual else None):
            raise
        return existing


def _evict(server: ApiServer, request: Evict) -> None:
    found = server[Pod].get(request.target.key)
    pod = found.object if found else None
    if not isinstance(pod, Pod) or pod.uid != request.target.uid or pod.terminating:
        return
    if pod.status.phase != "Pending" and not pod.finished:
        _charge_budget(server, pod)
    options = request.options or {}
    propagation = options.get("propagationPolicy") or "Background"
    server.delete(Pod, pod.key, pod.uid, options.get("gracePeriodSeconds"), propagation)


def _charge_budget(server: ApiServer, pod: Pod) -> None:
    """Nothing here refills a budget: that is the work of Kubernetes' disruption controller."""
    stored = (each.object for each in server[PodDisruptionBudget].values())
    budgets = [each for each in stored if isinstance(each, PodDisruptionBudget) and each.covers(pod)]
    if len(budgets) > 1:
        raise Refused(500, "This pod has more than one PodDisruptionBudget")
    for budget in budgets:
        status = budget.status
        if not pod.ready and status.current_healthy >= status.desired_healthy > 0:
            return
        if status.disruptions_allowed <= 0:
            raise Refused(429, "Cannot evict pod as it would violate the pod's disruption budget.")
        left = {"status": {"disruptionsAllowed": status.disruptions_allowed - 1}}
        server.patch(PodDisruptionBudget, budget.key, left, "status")


def _note(stored: Stored, result: Result) -> None:
    result.versions[stored.kind] = max(result.versions.get(stored.kind, 0), stored.version)
