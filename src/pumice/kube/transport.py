"""HTTP to the API server: connections, deadlines and credentials. Every failure becomes an `ApiError`."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Self

import aiohttp
import msgspec
from yarl import URL

from pumice.kube.errors import ApiError, Status
from pumice.kube.kubeconfig import Cluster
from pumice.kube.renewal import Renewal

JSON = "application/json"

_GRACE = 5
"""Seconds that the server may overrun a deadline before the connection counts as dead."""
_CONNECT_SECONDS = 10


class Transport:
    def __init__(self, cluster: Cluster, credentials: Renewal, *, read_only: bool = False) -> None:
        server = cluster.server.rstrip("/")
        self.server = server if "://" in server else f"https://{server}"
        self.requests = Counter[tuple[str, int]]()
        self.gates: list[Callable[[], Awaitable[None]]] = []
        self._server_name = cluster.tls_server_name or None
        self._credentials = credentials
        self._read_only = read_only
        self._calls = _session(cluster, keep_idle=60)
        # What killed a stream has likely killed the idle connections too, so it must not resume on one.
        self._streams = _session(cluster, keep_idle=1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._calls.close()
        await self._streams.close()

    async def call(
        self, method: str, path: str, data: bytes | None, content_type: str, seconds: int
    ) -> bytes:
        # The server gives up first, so that it does not carry out a write long after the client has.
        path += f"{'&' if '?' in path else '?'}timeout={seconds}s"
        try:
            return await (await self._open(self._calls, method, path, data, content_type, seconds)).read()
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_reply(method, error) from None

    async def stream(self, path: str, seconds: int) -> AsyncIterator[bytes]:
        """The body as it arrives, of a reply that the server is to end after `seconds`."""
        try:
            async with await self._open(self._streams, "GET", path, None, JSON, seconds) as response:
                async for chunk in response.content.iter_any():
                    yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_reply("GET", error) from None

    def garbled(self) -> ApiError:
        return ApiError(0, "", f"{self.server} does not answer like a Kubernetes API server.")

    async def _open(
        self,
        session: aiohttp.ClientSession,
        method: str,
        path: str,
        data: bytes | None,
        content_type: str,
        seconds: int,
    ) -> aiohttp.ClientResponse:
        if self._read_only and method != "GET":
            raise ApiError(405, "MethodNotAllowed", f"This client only reads, so it sends no {method}.")
        try:
            url = URL(self.server + path, encoded=True)
        except ValueError as error:
            raise aiohttp.InvalidURL(self.server, str(error)) from None
        retried = False
        while True:
            used = await self._credentials.current()
            for gate in self.gates:
                await gate()
            try:
                response = await session.request(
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
                    server_hostname=self._server_name,
                    timeout=aiohttp.ClientTimeout(total=seconds + _GRACE, sock_connect=_CONNECT_SECONDS),
                    allow_redirects=False,
                )
            except aiohttp.ClientConnectorCertificateError:
                # Nothing was sent. The server may have moved to a CA that the bundle has only just gained.
                if retried:
                    raise
            else:
                self.requests[method, response.status] += 1
                if response.status < 300:
                    return response
                reply = await response.read()
                if response.status != 401 or retried:
                    raise self._refusal(response, reply)
            await self._credentials.replace(used)
            retried = True

    def _refusal(self, response: aiohttp.ClientResponse, reply: bytes) -> ApiError:
        try:
            status = msgspec.json.decode(reply, type=Status)
        except msgspec.DecodeError:
            status = Status()
        message = status.message or f"{self.server} answered {response.status} {response.reason}"
        if response.status == 401:
            message = f"The API server at {self.server} refused the credentials (401 Unauthorized)."
        wait = response.headers.get("Retry-After", "")
        seconds = float(wait) if wait.isdecimal() else None
        return ApiError(response.status, status.reason, message, seconds, status.causes)

    def _no_reply(self, method: str, error: BaseException) -> ApiError:
        self.requests[method, 0] += 1
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            error = error.certificate_error
        elif isinstance(error, aiohttp.ClientConnectorError):
            error = error.os_error
        why = "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        return ApiError(0, "", f"Cannot reach the API server at {self.server}: {why}")


def _session(cluster: Cluster, keep_idle: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=keep_idle),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=cluster.proxy_url or None,
    )
