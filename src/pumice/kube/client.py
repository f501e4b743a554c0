"""Requests to the API server.

async with connect(kubeconfig) as client:
    await client.create(Node.api, {"metadata": {"name": "gpu-0"}})
    nodes = (await client.list(Node)).objects
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlencode

import msgspec

from pumice.api import keys
from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Api, Json, Kind, Object, decode
from pumice.api.nesting import decode_json
from pumice.kube.credentials import load_credentials
from pumice.kube.errors import ApiError
from pumice.kube.kubeconfig import Context, find_context
from pumice.kube.pages import Page, collect
from pumice.kube.renewal import Renewal
from pumice.kube.transport import JSON, Transport
from pumice.kube.watch import watch

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"

_SECONDS = 30
_LIST_SECONDS = 60
_THROTTLED_ATTEMPTS = 10
_LONGEST_PAUSE = 60.0


def path_of(api: Api, namespace: str = "", name: str = "", subresource: str = "") -> str:
    """The URL path of an object, or without a name of its collection."""
    path = _prefix(api)
    if namespace and api.namespaced:
        path += f"/namespaces/{quote(namespace, safe='')}"
    path += f"/{api.plural}"
    if name:
        path += f"/{quote(name, safe='')}"
    return f"{path}/{subresource}" if subresource else path


def _prefix(api: Api) -> str:
    return f"/apis/{api.api_version}" if "/" in api.api_version else f"/api/{api.api_version}"


@asynccontextmanager
async def connect(
    kubeconfig: Path | Context | None = None, *, read_only: bool = False
) -> AsyncIterator["Client"]:
    """A client with the credentials that kubectl would use. Nothing is sent until it is asked to."""
    context = kubeconfig if isinstance(kubeconfig, Context) else find_context(kubeconfig)
    credentials = Renewal(context, await load_credentials(context))
    async with Transport(context.cluster, credentials, read_only=read_only) as transport:
        yield Client(transport)


class Client:
    """A failed request raises `ApiError`. All but `send` and `watch` first wait out a 429."""

    def __init__(self, transport: Transport) -> None:
        self.server = transport.server
        self.requests = transport.requests
        """How many were sent, by HTTP method and status."""
        self.gates = transport.gates
        """Awaited in order right before each request is sent."""
        self._transport = transport

    async def serves(self, api: Api) -> bool:
        """Whether discovery lists this kind."""
        try:
            found = self._parse(await self._ask("GET", _prefix(api)))
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return any(resource["name"] == api.plural for resource in found.get("resources") or ())

    async def get(self, api: Api, name: str, namespace: str = "") -> Json:
        return self._parse(await self._ask("GET", path_of(api, namespace, name)))

    async def create(self, api: Api, body: Json) -> Json:
        path = path_of(api, body["metadata"].get("namespace", ""))
        return self._parse(await self._ask("POST", path, typed(api, body)))

    async def patch(
        self, api: Api, name: str, body: Json, namespace: str = "", subresource: str = ""
    ) -> Json:
        """Apply a JSON merge patch."""
        path = path_of(api, namespace, name, subresource)
        return self._parse(await self._ask("PATCH", path, body, MERGE_PATCH))

    async def apply(self, api: Api, body: Json) -> Json:
        """Create or update by server-side apply, taking over the fields that the body sets."""
        path = path_of(api, body["metadata"].get("namespace", ""), body["metadata"]["name"])
        query = urlencode({"fieldManager": keys.FIELD_MANAGER, "force": "true"})
        return self._parse(await self._ask("PATCH", f"{path}?{query}", typed(api, body), _APPLY_PATCH))

    async def delete(self, api: Api, name: str, namespace: str = "", options: Json | None = None) -> None:
        await self._ask("DELETE", path_of(api, namespace, name), options)

    async def items(
        self, api: Api, read: Callable[[msgspec.Raw], T], namespace: str, selectors: Mapping[str, str]
    ) -> tuple[list[T], int]:
        """What `read` makes of each object in one consistent list, and the list's version."""
        return await collect(partial(self._page, path_of(api, namespace)), selectors, read)

    async def list(self, kind: Kind, namespace: str = "") -> Listed:
        return Listed(kind, *await self.items(kind.api, partial(decode, kind), namespace, {}))

    async def documents(self, kind: Kind) -> Sequence[tuple[Object, msgspec.Raw]]:
        """Every object of the kind, as its metadata and its whole JSON."""
        found, _ = await self.items(kind.api, lambda item: (decode(Object, item), item), "", {})
        return found

    async def latest_version(self, kind: Kind) -> int:
        """The version that a consistent list would have now."""
        return int((await self._page(path_of(kind.api), "limit=1")).metadata.resource_version)

    def watch(
        self, kind: Kind, version: int, namespace: str = "", name: str = ""
    ) -> AsyncIterator[tuple[Sequence[Seen], int]]:
        """Yield the events after `version` as they arrive, each batch with the version to resume from.

        It ends when the server closes the watch. Status 410 means that it is too late to resume.
        """
        return watch(self._transport, kind, path_of(kind.api, namespace), version, name)

    async def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = JSON,
        seconds: int = _SECONDS,
    ) -> bytes:
        """Send any request once, and return the reply undecoded."""
        data = None if body is None else msgspec.json.encode(body)
        return await self._transport.call(method, path, data, content_type, seconds)

    async def _ask(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = JSON,
        seconds: int = _SECONDS,
    ) -> bytes:
        for _ in range(_THROTTLED_ATTEMPTS - 1):
            try:
                return await self.send(method, path, body, content_type, seconds)
            except ApiError as error:
                if error.status != 429:
                    raise
                await asyncio.sleep(min(error.retry_after or 1, _LONGEST_PAUSE))
        return await self.send(method, path, body, content_type, seconds)

    async def _page(self, path: str, query: str) -> Page:
        reply = await self._ask("GET", f"{path}?{query}", seconds=_LIST_SECONDS)
        try:
            return decode_json(reply, Page)
        except msgspec.DecodeError:
            raise self._transport.garbled() from None

    def _parse(self, reply: bytes) -> Json:
        try:
            return decode_json(reply, Json)
        except msgspec.DecodeError:
            raise self._transport.garbled() from None


def typed(api: Api, body: Json) -> Json:
    return {"apiVersion": api.api_version, "kind": api.kind, **body}
