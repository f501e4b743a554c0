"""Requests to the API server.

async with connect(kubeconfig) as client:
    await client.create(Node.api, {"metadata": {"name": "gpu-0"}})
    nodes = (await client.list(Node)).objects
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from pumice.api.errors import PumiceError
from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Api, Json, Kind, Object, Struct, decode
from pumice.kube.credentials import Credentials, load_credentials
from pumice.kube.errors import ApiError
from pumice.kube.kubeconfig import Context, find_context

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"

_PAGE_SIZE = 500
_WATCH_SECONDS = 300
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 30, sock_connect=10)
_SHORTEST_RENEWAL = 1.0


class _Status(Struct, frozen=True):
    code: int = 0
    reason: str = ""
    message: str = ""


class _ListMeta(Struct, frozen=True):
    resource_version: str = "0"
    next_page: str = msgspec.field(default="", name="continue")


class _Page(Struct, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _WatchEvent(Struct, frozen=True):
    type: str
    object: msgspec.Raw


_decode_event = msgspec.json.Decoder(_WatchEvent).decode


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
async def connect(kubeconfig: Path | Context | None = None) -> AsyncIterator["Client"]:
    """A client with the credentials that kubectl would use. Nothing is sent until it is asked to."""
    context = kubeconfig if isinstance(kubeconfig, Context) else find_context(kubeconfig)
    credentials = await load_credentials(context)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=context.cluster.proxy_url or None,
    ) as session:
        yield Client(session, context, credentials)


class Client:
    """A failed request raises `ApiError`. Only a 401 is retried, once, with renewed credentials."""

    def __init__(self, session: aiohttp.ClientSession, context: Context, credentials: Credentials) -> None:
        server = context.cluster.server.rstrip("/")
        self.server = server if "://" in server else f"https://{server}"
        self.requests = Counter[tuple[str, int]]()
        """How many were sent, by HTTP method and status."""
        self._session = session
        self._context = context
        self._credentials = credentials
        self._renewed_at = -math.inf
        self._renewing = asyncio.Lock()

    async def serves(self, api: Api) -> bool:
        """Whether discovery lists this kind."""
        try:
            found = self._parse(await self.send("GET", _prefix(api)))
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return any(resource["name"] == api.plural for resource in found.get("resources") or ())

    async def get(self, api: Api, name: str, namespace: str = "") -> Json:
        return self._parse(await self.send("GET", path_of(api, namespace, name)))

    async def create(self, api: Api, body: Json) -> Json:
        path = path_of(api, body["metadata"].get("namespace", ""))
        return self._parse(await self.send("POST", path, typed(api, body)))

    async def patch(
        self, api: Api, name: str, body: Json, namespace: str = "", subresource: str = ""
    ) -> Json:
        """Apply a JSON merge patch."""
        path = path_of(api, namespace, name, subresource)
        return self._parse(await self.send("PATCH", path, body, MERGE_PATCH))

    async def apply(self, api: Api, body: Json, manager: str = "pumice") -> Json:
        """Create or update by server-side apply, taking over the fields that the body sets."""
        path = path_of(api, body["metadata"].get("namespace", ""), body["metadata"]["name"])
        query = urlencode({"fieldManager": manager, "force": "true"})
        return self._parse(await self.send("PATCH", f"{path}?{query}", typed(api, body), _APPLY_PATCH))

    async def delete(self, api: Api, name: str, namespace: str = "", options: Json | None = None) -> None:
        await self.send("DELETE", path_of(api, namespace, name), options)

    async def list(self, kind: Kind, namespace: str = "") -> Listed:
        """One consistent list, fetched a page at a time."""
        objects: list[Object] = []
        async for page in self._pages(kind, namespace):
            objects += (decode(kind, item) for item in page.items or ())
        return Listed(kind, objects, int(page.metadata.resource_version))

    async def documents(self, kind: Kind) -> Sequence[tuple[Object, msgspec.Raw]]:
        """Every object of the kind, as its metadata and its whole JSON."""
        pages = self._pages(kind, "")
        return [(decode(Object, item), item) async for page in pages for item in page.items or ()]

    async def _pages(self, kind: Kind, namespace: str) -> AsyncIterator[_Page]:
        next_page = ""
        while True:
            query = urlencode({"limit": _PAGE_SIZE, "continue": next_page})
            reply = await self.send("GET", f"{path_of(kind.api, namespace)}?{query}")
            try:
                page = msgspec.json.decode(reply, type=_Page)
            except msgspec.DecodeError:
                raise self._garbled() from None
            yield page
            if not (next_page := page.metadata.next_page):
                return

    async def watch(
        self, kind: Kind, version: int, namespace: str = "", name: str = ""
    ) -> AsyncIterator[tuple[Sequence[Seen], int]]:
        """Yield the events after `version` as they arrive, each batch with the version to resume from.

        It ends when the server closes the watch. Status 410 means that it is too late to resume.
        """
        query = (
            f"watch=true&allowWatchBookmarks=true&resourceVersion={version}&timeoutSeconds={_WATCH_SECONDS}"
        )
        if name:
            query += "&" + urlencode({"fieldSelector": f"metadata.name={name}"})
        try:
            path = f"{path_of(kind.api, namespace)}?{query}"
            async with await self._open("GET", path, None, JSON, _WATCH_TIMEOUT) as response:
                rest = b""
                async for chunk in response.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for batch in _batch(kind, lines):
                        yield batch
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_reply("GET", error) from None
        except msgspec.DecodeError:
            raise self._garbled() from None

    async def send(self, method: str, path: str, body: Json | None = None, content_type: str = JSON) -> bytes:
        """Send any request, and return the reply undecoded."""
        data = None if body is None else msgspec.json.encode(body)
        try:
            return await (await self._open(method, path, data, content_type, _TIMEOUT)).read()
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_reply(method, error) from None

    async def _open(
        self, method: str, path: str, data: bytes | None, content_type: str, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        if time.time() >= self._credentials.renew_at:
            await self._renew(self._credentials)
        try:
            url = URL(self.server + path, encoded=True)
        except ValueError as error:
            raise aiohttp.InvalidURL(self.server, str(error)) from None
        retried = False
        while True:
            used = self._credentials
            response = await self._session.request(
                method,
                url,
                data=data,
                headers=(
                    ("User-Agent", "pumice"),
                    ("Accept", JSON),
                    ("Accept-Encoding", "identity"),
                    ("Content-Type", content_type),
                    *used.headers,
                ),
                ssl=used.tls,
                server_hostname=self._context.cluster.tls_server_name or None,
                timeout=timeout,
                allow_redirects=False,
            )
            self.requests[method, response.status] += 1
            if response.status < 300:
                return response
            reply = await response.read()
            if response.status != 401 or retried:
                raise self._refusal(response, reply)
            await self._renew(used)
            retried = True

    async def _renew(self, stale: Credentials) -> None:
        async with self._renewing:
            if self._credentials is stale and time.monotonic() > self._renewed_at + _SHORTEST_RENEWAL:
                try:
                    self._credentials = await load_credentials(self._context)
                except PumiceError as error:
                    raise ApiError(401, "Unauthorized", str(error)) from None
                finally:
                    self._renewed_at = time.monotonic()

    def _refusal(self, response: aiohttp.ClientResponse, reply: bytes) -> ApiError:
        try:
            status = msgspec.json.decode(reply, type=_Status)
        except msgspec.DecodeError:
            status = _Status()
        message = status.message or f"{self.server} answered {response.status} {response.reason}"
        if response.status == 401:
            message = f"The API server at {self.server} refused the credentials (401 Unauthorized)."
        wait = response.headers.get("Retry-After", "")
        return ApiError(response.status, status.reason, message, float(wait) if wait.isdecimal() else None)

    def _no_reply(self, method: str, error: BaseException) -> ApiError:
        self.requests[method, 0] += 1
        if isinstance(error, aiohttp.ClientConnectorError):
            error = error.os_error
        why = "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        return ApiError(0, "", f"Cannot reach the API server at {self.server}: {why}")

    def _garbled(self) -> ApiError:
        return ApiError(0, "", f"{self.server} does not answer like a Kubernetes API server.")

    def _parse(self, reply: bytes) -> Json:
        try:
            return msgspec.json.decode(reply, type=Json)
        except msgspec.DecodeError:
            raise self._garbled() from None


def typed(api: Api, body: Json) -> Json:
    return {"apiVersion": api.api_version, "kind": api.kind, **body}


def _batch(kind: Kind, lines: list[bytes]) -> Iterator[tuple[list[Seen], int]]:
    """At most one batch. Whatever came before an error is yielded before that is raised."""
    seen, version, failure = [], "", None
    for line in lines:
        event = _decode_event(line)
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=_Status)
            break
        found = decode(kind, event.object)
        version = found.metadata.resource_version
        if event.type != "BOOKMARK":
            seen.append(Seen(kind, found, event.type == "DELETED", event.object))
    if version:
        yield seen, int(version)
    if failure:
        raise ApiError(failure.code, failure.reason, failure.message)
