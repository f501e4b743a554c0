"""/healthz, /readyz and /metrics."""

import logging
import os
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from pumice.api.errors import PumiceError

log = logging.getLogger(__name__)

_ADDRESS = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})", re.ASCII)


def listen(address: str) -> socket.socket:
    """Open `host:port`. No host means every address, and port 0 any free one."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or (port := int(parts["port"])) > 65535:
        raise PumiceError(f"--listen-address {address!r} is not like :8080, 127.0.0.1:8080 or [::1]:8080.")
    host = parts["v6"] or parts["host"]
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or parts["v6"] else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise PumiceError(f"Cannot listen on {address}: {why}. Choose another --listen-address.") from None


@asynccontextmanager
async def endpoints(
    listener: socket.socket, ready: Callable[[], bool], registry: CollectorRegistry
) -> AsyncIterator[None]:
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(request: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.SockSite(runner, listener)
        await site.start()
        log.info("Serving /healthz, /readyz and /metrics on %s", site.name)
        yield
    finally:
        await runner.cleanup()
