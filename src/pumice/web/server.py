"""The dashboard's routes. Those under /api serve only its own page, and change with it."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from pumice.api.errors import PumiceError
from pumice.api.meta import Json, key_of
from pumice.diagnosis.subject import waits
from pumice.kube.kubeconfig import Context
from pumice.web.inquiry import Question, inquire
from pumice.web.jobs import job_details, node_details, workloads
from pumice.web.mirror import Mirror
from pumice.web.overview import Overview, overview
from pumice.web.shadow import read_shadow

_STATIC = Path(__file__).with_name("static")
# Any port, so that a tunnel works.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Other sites that the user visits can reach loopback too, directly or by pointing their name at it."""
    if not _LOOPBACK.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="The dashboard answers only to localhost, 127.0.0.1 and [::1].")
    if request.method != "GET":
        raise web.HTTPMethodNotAllowed(request.method, ["GET"])
    if request.path != "/" and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise web.HTTPForbidden(text="The dashboard answers only its own page.")
    return await handler(request)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _json(data: Json | None) -> web.Response:
    if data is None:
        raise web.HTTPNotFound(text="It no longer exists.")
    response = web.Response(body=msgspec.json.encode(data), content_type="application/json")
    response.enable_compression()
    return response


class Routes:
    def __init__(self, mirror: Mirror, context: Context, shadow: URL | None) -> None:
        self._mirror, self._context, self._shadow = mirror, context, shadow
        self._latest: Overview | None = None
        self._building, self._inquiring = asyncio.Lock(), asyncio.Lock()

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def overview(self, request: web.Request) -> web.Response:
        async with self._building:
            contents = self._mirror.contents
            if not self._latest or self._latest.contents.revision != contents.revision:
                self._latest = await asyncio.to_thread(overview, contents.copy())
        state = {"cluster": self._context.name, "outage": self._mirror.outage, "shadow": bool(self._shadow)}
        return _json(self._latest.matching(request.query.get("find", "")) | state)

    async def job(self, request: web.Request) -> web.Response:
        path = request.match_info
        key, contents = key_of(path["namespace"], path["name"]), self._mirror.contents.copy()
        return _json(await asyncio.to_thread(job_details, contents, path["kind"], key))

    async def node(self, request: web.Request) -> web.Response:
        contents = self._mirror.contents.copy()
        return _json(await asyncio.to_thread(node_details, contents, request.match_info["name"]))

    async def shadow(self, request: web.Request) -> web.Response:
        return _json(await read_shadow(self._shadow) if self._shadow else None)

    async def estimates(self, request: web.Request) -> web.Response:
        return await self._ask([each for each, _ in workloads(self._mirror.contents) if waits(each)])

    async def why(self, request: web.Request) -> web.Response:
        return await self._ask("{namespace}/{kind}/{name}".format_map(request.match_info))

    async def _ask(self, question: Question) -> web.Response:
        async with self._inquiring:  # Each holds a copy of the cluster.
            try:
                return _json(await inquire(self._context, question))
            except PumiceError as error:
                raise web.HTTPBadGateway(text=str(error)) from None


@asynccontextmanager
async def serving(listener: socket.socket, routes: Routes) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/", routes.page),
            web.static("/static", _STATIC),
            web.get("/api/overview", routes.overview),
            web.get("/api/jobs/{namespace}/{kind}/{name}", routes.job),
            web.get("/api/jobs/{namespace}/{kind}/{name}/why", routes.why),
            web.get("/api/nodes/{name}", routes.node),
            web.get("/api/estimates", routes.estimates),
            web.get("/api/shadow", routes.shadow),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
