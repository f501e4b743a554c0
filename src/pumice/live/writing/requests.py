"""What each kind of request means over HTTP."""

from dataclasses import replace
from functools import partial
from typing import assert_never

from pumice.api import keys
from pumice.api.effects import Bind, ConfirmGone, Create, Delete, Evict, Patch, Read, ReadAll, Request, Result
from pumice.api.kubernetes.configuration import with_ssh_keys
from pumice.api.meta import Json, Kind, Object, decode
from pumice.api.nesting import decode_json
from pumice.kube.client import MERGE_PATCH, STRATEGIC_PATCH, Client, path_of, typed
from pumice.kube.errors import ApiError, EvictionRefused
from pumice.live.writing.ssh_keys import new_key_pair

_decode_metadata = partial(decode_json, type=Object)
_PINNED_ATTEMPTS = 5


async def perform(client: Client, request: Request, result: Result) -> None:
    """Carry out one request and note its outcome in `result`, or raise `ApiError`."""
    match request:
        case Bind():
            await client.send("POST", _path(request.pod, "binding"), _binding(request))
        case Create():
            _wrote(result, request.kind, await _create(client, request))
        case Patch():
            _wrote(result, type(request.target), await _patch(client, request))
        case Delete():
            await _delete(client, request)
            result.deleted.append(request.target)
        case Evict():
            await _evict(client, request)
            result.deleted.append(request.target)
        case Read():
            result.found = await _read(client, request.target)
        case ReadAll(kind):
            result.documents = await client.documents(kind)
        case ConfirmGone(target):
            if (found := await _read(client, target)) and target.uid in ("", found.uid):
                raise ApiError(409, "Conflict", f"{target.api.kind} {target.key} still exists")
        case _:
            assert_never(request)


def _path(target: Object, subresource: str = "") -> str:
    return path_of(target.api, target.namespace, target.name, subresource)


def _wrote(result: Result, kind: Kind, stored: Object) -> None:
    result.versions[kind] = max(result.versions.get(kind, 0), int(stored.metadata.resource_version))


def _binding(bind: Bind) -> Json:
    metadata: Json = {"name": bind.pod.name, "uid": bind.pod.uid}
    if bind.annotations:
        metadata["annotations"] = bind.annotations
    return {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": bind.node}}


async def _create(client: Client, create: Create) -> Object:
    api, metadata = create.kind.api, create.body["metadata"]
    namespace = metadata.get("namespace", "")
    body = with_ssh_keys(create.body, *await new_key_pair()) if create.ssh_keys else create.body
    try:
        return _decode_metadata(await client.send("POST", path_of(api, namespace), typed(api, body)))
    except ApiError as error:
        if error.reason != "AlreadyExists" or "name" not in metadata:
            raise
        owners = metadata.get("ownerReferences") or ()
        ours = next((owner["uid"] for owner in owners if owner.get("controller")), None)
        found = await _read(client, create.kind.named(namespace, metadata["name"]))
        if not found or (found.controller.uid if found.controller else None) != ours:
            raise
        return found


async def _patch(client: Client, patch: Patch) -> Object:
    if patch.owner and (found := await _read(client, patch.target)):
        if not found.controlled_by(patch.owner):
            raise _replaced(found)
        patch = replace(patch, target=type(patch.target).named(found.namespace, found.name, found.uid))
    target = patch.target
    if patch.guarded or not patch.subresource or not target.uid or target.api.api_version == "v1":
        return await _send_patch(client, patch)
    # The status of a custom resource is written whatever UID the patch carries. Only a version can stand
    # in for it, so send the known one, and a fresh one if the same object has moved on.
    for _ in range(_PINNED_ATTEMPTS):
        try:
            if target.metadata.resource_version:
                return await _send_patch(client, replace(patch, target=target, guarded=True))
        except ApiError as error:
            if error.status != 409:
                raise
        current = _decode_metadata(await client.send("GET", _path(target)))
        if current.uid != target.uid:
            raise _replaced(target)
        target = type(target)(metadata=current.metadata)
    raise ApiError(409, "Conflict", f"{target.key} keeps changing")


def _replaced(target: Object) -> ApiError:
    return ApiError(409, "Conflict", f"{target.key} has been replaced by a namesake")


async def _send_patch(client: Client, patch: Patch) -> Object:
    path = f"{_path(patch.target, patch.subresource)}?fieldManager={keys.FIELD_MANAGER}"
    content_type = STRATEGIC_PATCH if patch.strategic else MERGE_PATCH
    try:
        return _decode_metadata(await client.send("PATCH", path, patch.document, content_type))
    except ApiError as error:
        # The server takes a UID that differs for an attempt to change it.
        if error.status == 422 and "metadata.uid" in error.message:
            raise _replaced(patch.target) from None
        raise


async def _delete(client: Client, delete: Delete) -> None:
    if delete.owner:
        if not ((found := await _read(client, delete.target)) and found.controlled_by(delete.owner)):
            return
        delete = replace(delete, target=type(delete.target).named(found.namespace, found.name, found.uid))
    options = {
        "preconditions": {"uid": delete.target.uid or None},
        "propagationPolicy": delete.propagation,
        "gracePeriodSeconds": delete.grace_seconds,
    }
    try:
        await client.send("DELETE", _path(delete.target), options)
    except ApiError as error:
        if error.status != 404 and not (error.status == 409 and "UID" in error.message):
            raise


async def _evict(client: Client, evict: Evict) -> None:
    pod = evict.target
    # The server charges the budget before it looks at the UID, so a namesake must not get that far.
    if not (found := await _read(client, pod)) or found.uid != pod.uid or found.terminating:
        return
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {**(evict.options or {}), "preconditions": {"uid": pod.uid}},
    }
    try:
        await client.send("POST", _path(pod, "eviction"), body)
    except ApiError as error:
        # Priority and fairness refuses with 429 too, and asks the whole client to wait.
        if error.status == 429 and ("DisruptionBudget" in error.causes or error.retry_after is None):
            raise EvictionRefused(429, error.reason, error.message) from None
        if error.status != 404 and not (error.status == 409 and "UID" in error.message):
            raise


async def _read(client: Client, target: Object) -> Object | None:
    try:
        return decode(type(target), await client.send("GET", _path(target)))
    except ApiError as error:
        if error.status == 404:
            return None
        raise
