"""The objects of one kind in a file that a command is given, and their creation."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import msgspec

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError
from pumice.api.files import read_file
from pumice.api.meta import Api, Json
from pumice.kube.client import Client, path_of, typed

_LARGEST_FILE = 3 * 2**20  # the API server's limit for a request
# In a file saved from the cluster, these describe the old object.
_ASSIGNED = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")


def from_file(api: Api, path: Path, namespace: str) -> list[Json]:
    path = Path("/dev/stdin") if path == Path("-") else path
    found: list[Json] = []
    for document in parse_documents(read_file(path, _LARGEST_FILE), str(path)):
        match document:
            case {"kind": "List", "items": list(items)}:
                found += (_as_new(api, item, path, namespace) for item in items)
            case _:
                found.append(_as_new(api, document, path, namespace))
    if not found:
        raise PumiceError(f"{path} holds no {api.kind}")
    return found


def _as_new(api: Api, document: Any, path: Path, namespace: str) -> Json:
    if not isinstance(document, dict) or not isinstance(document.get("metadata"), dict):
        raise PumiceError(f"{path} holds something that is not a {api.kind}: it has no metadata")
    new = typed(api, document)
    if (new["apiVersion"], new["kind"]) != (api.api_version, api.kind):
        raise PumiceError(
            f"{path} holds a {new['kind']} of {new['apiVersion']}, and only {api.kind}s of {api.api_version} "
            "can be given here. Use kubectl apply."
        )
    written = str(new["metadata"].get("namespace") or "")
    if namespace and written not in ("", namespace):
        raise PumiceError(f"{path} names the namespace {written}, but --namespace is {namespace}")
    new.pop("status", None)
    new["metadata"] = {key: value for key, value in new["metadata"].items() if key not in _ASSIGNED}
    new["metadata"]["namespace"] = namespace or written or "default"
    return new


async def create(client: Client, api: Api, document: Json, dry_run: bool = False) -> Json:
    # Strict, so that a misspelt field is refused rather than dropped.
    query = "fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
    path = f"{path_of(api, document['metadata']['namespace'])}?{query}"
    return msgspec.json.decode(await client.send("POST", path, document), type=Json)


async def create_all(client: Client, api: Api, documents: list[Json]) -> AsyncIterator[Json]:
    if len(documents) > 1:  # a mistake in the last should not leave the first running
        for document in documents:
            await create(client, api, document, dry_run=True)
    for document in documents:
        yield await create(client, api, document)
