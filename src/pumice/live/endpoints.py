"""/healthz, /readyz and /metrics, and a shadow's /shadow."""

import asyncio
import logging
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from pumice.api.errors import PumiceError
from pumice.api.meta import Json

log = logging.getLogger(__name__)

_STUCK_AFTER = 120.0
_ADDRESS = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})", re.ASCII)


def listen(address: str, flag: str = "--listen-address") -> socket.socket:
    """Open `host:port`. No host means every address, and port 0 any free one."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or (port := int(parts["port"])) > 65535:
        raise PumiceError(f"{flag} {address!r} is not like :8080, 127.0.0.1:8080 or [::1]:8080.")
    host = parts["v6"] or parts["host"]
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or parts["v6"] else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise PumiceError(f"Cannot listen on {address}: {why}. Choose another {flag}.") from None


def load_tls(certificate: Path, key: Path) -> ssl.SSLContext:
    """Each handshake reads the files again, and gets the last good pair."""
    first = latest = _read_pair(certificate, key)

    def renew(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal latest
        with suppress(PumiceError):  # The two files may be caught between their writes.
            latest = _read_pair(certificate, key)
        connection.context = latest

    first.sni_callback = renew
    return first


def _read_pair(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        why = "they are not a matching pair in PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise PumiceError(f"Cannot serve TLS with {certificate} and {key}: {why}.") from None
    return context


class Listener(NamedTuple):
    socket: socket.socket
    tls: ssl.SSLContext | None = None


@asynccontextmanager
async def endpoints(
    listeners: Sequence[Listener],
    ready: Callable[[], bool],
    busy_for: Callable[[], float],
    registry: CollectorRegistry,
    shadow: Callable[[], Json] | None = None,
) -> AsyncIterator[None]:
    async def healthz(request: web.Request) -> web.Response:
        if (seconds := busy_for()) > _STUCK_AFTER:
            return web.Response(status=500, text=f"stuck in one step for {seconds:.0f} s")
        return web.Response(text="ok")

    async def readyz(request: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    async def metrics(request: web.Request) -> web.Response:
        body = await asyncio.to_thread(generate_latest, registry)  # It waits for the core.
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def differences(request: web.Request) -> web.Response:
        if not shadow:
            raise web.HTTPNotFound(text="this is not `pumice run --shadow`")
        return web.json_response(shadow())

    app = web.Application()
    app.router.add_get("/shadow", differences)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        for listener in listeners:
            site = web.SockSite(runner, listener.socket, ssl_context=listener.tls)
            await site.start()
            log.info("Serving /healthz, /readyz and /metrics on %s", site.name)
        yield
    finally:
        await runner.cleanup()
