"""A proxy on loopback in front of the real API server. It logs requests, and spoils some.

with Proxy(plane.control) as proxy:
    proxy.spoil = lambda request: Refuse(503) if request.path.endswith("/binding") else None
    plane.run_pumice(f"--kubeconfig={proxy.kubeconfig(plane.kubeconfig)}")
"""

import asyncio
import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

_HEADERS = ("Authorization", "Content-Type", "Accept", "User-Agent", "Retry-After")


@dataclass(frozen=True)
class Refuse:
    """Answer in the server's place, in plain text as its flow control does."""

    status: int
    retry_after: int | None = None


@dataclass(frozen=True)
class LoseReply:
    """Let the server act, then cut the connection, or else answer with this status."""

    status: int | None = None


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: bytes
    at: float = field(default_factory=time.monotonic)
    fault: object = None
    status: int | None = None
    """What the real server answered, in its status line or in a watch's ERROR event."""

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_write(self):
        """Of anything but a Lease."""
        return self.method != "GET" and "/leases" not in self.path

    @property
    def applied(self):
        return self.is_write and self.status in (200, 201)


class Breakpoint:
    """The server has carried out `request`. Its reply, and all later writes, wait in the proxy."""

    def __init__(self, name, request):
        self.name, self.request = name, request
        self.delivered = asyncio.Future()


class Proxy:
    def __init__(self, control):
        self.log = []
        self.spoil = lambda request: None
        self.break_at = {}
        """Tests of a request, by name. The first write to pass one, and to succeed, takes it out."""
        self.breakpoint = None
        self._control = control
        self._watches = {}
        self._watching = asyncio.Event()
        self._watching.set()
        self._turn = asyncio.Lock()
        self._lost_before = 0.0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._do(self._start())
        return self

    def __exit__(self, *_):
        self._do(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def kubeconfig(self, original):
        """A copy that leads through the proxy. Its user needs a token."""
        path = original.with_name(f"{original.name}-{self._port}")
        path.write_text(original.read_text().replace(self._control.server, f"https://127.0.0.1:{self._port}"))
        return path

    def resume(self, *, deliver):
        """Leave the breakpoint. What waited there goes on its way, or is lost."""
        reached, self.breakpoint = self.breakpoint, None
        self._loop.call_soon_threadsafe(reached.delivered.set_result, deliver)

    def stall_watches(self):
        """Those that are open stay open, and carry nothing more, not even their end. Returns them."""
        stalled = list(self._watches.copy().values())
        for request in stalled:
            request.fault = "stalled"
        return stalled

    def cut_watches(self):
        """Break them, and keep new ones waiting until `allow_watches`."""

        async def cut():
            self._watching.clear()
            for task, request in self._watches.items():
                request.fault = "cut"
                task.cancel()

        self._do(cut())

    def allow_watches(self):
        self._loop.call_soon_threadsafe(self._watching.set)

    def _do(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _start(self):
        trust = ssl.create_default_context(cadata=self._control.authority.certificate.decode())
        connector = aiohttp.TCPConnector(ssl=trust, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._control.folder / "server.crt", self._control.folder / "server.key")
        self._runner = web.ServerRunner(web.Server(self._serve, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        self._port = self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)

    async def _serve(self, incoming):
        reply = None
        try:
            with suppress(aiohttp.ClientError, OSError):
                request = Request(incoming.method, incoming.path, dict(incoming.query), await incoming.read())
                self.log.append(request)
                request.fault = fault = self.spoil(request)
                if isinstance(fault, Refuse):
                    headers = {"Retry-After": str(fault.retry_after)} if fault.retry_after else {}
                    reply = web.Response(status=fault.status, text="Please try again later.", headers=headers)
                else:
                    reply = await (self._watch if request.is_watch else self._call)(incoming, request)
        finally:
            if reply is None and incoming.transport:
                incoming.transport.abort()
        return web.Response() if reply is None else reply

    async def _call(self, incoming, request):
        name = next(
            (name for name, test in self.break_at.items() if request.is_write and test(request)), None
        )
        if name:
            # One at a time, so that exactly one of a gang's binds gets through.
            async with self._turn:
                reply = await self._relay(incoming, request)
                if request.applied and not self.breakpoint and self.break_at.pop(name, None):
                    self.breakpoint = Breakpoint(name, request)
                    if not await self.breakpoint.delivered:
                        # So are those that queue behind it.
                        self._lost_before = time.monotonic()
                        return None
        else:
            reply = await self._relay(incoming, request)
        if isinstance(request.fault, LoseReply):
            return web.Response(status=request.fault.status) if request.fault.status else None
        return reply

    async def _relay(self, incoming, request):
        if request.is_write and self.breakpoint and not await self.breakpoint.delivered:
            return None
        if request.is_write and request.at < self._lost_before:
            return None
        async with self._forward(incoming, request) as response:
            request.status = response.status
            return web.Response(status=response.status, body=await response.read(), headers=_passed(response))

    async def _watch(self, incoming, request):
        await self._watching.wait()
        self._watches[asyncio.current_task()] = request
        try:
            async with self._forward(incoming, request) as response:
                request.status = response.status
                reply = web.StreamResponse(status=response.status, headers=_passed(response))
                await reply.prepare(incoming)
                async for chunk in response.content.iter_any():
                    if request.fault:
                        break
                    if chunk.startswith(b'{"type":"ERROR"'):
                        request.status = json.loads(chunk)["object"]["code"]
                    await reply.write(chunk)
            if request.fault == "stalled":
                await asyncio.Future()
            return None if request.fault else reply
        finally:
            del self._watches[asyncio.current_task()]

    def _forward(self, incoming, request):
        url = URL(self._control.server + incoming.raw_path, encoded=True)
        return self._session.request(
            request.method, url, data=request.body or None, headers=_passed(incoming)
        )


def _passed(message):
    return {name: message.headers[name] for name in _HEADERS if name in message.headers}
