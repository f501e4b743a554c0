"""Calls to an extender, over real HTTP."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pumice.api.effects import LARGEST_REPLY, Call, NoReply
from pumice.live.writing.calls import Calls
from pumice.local.processes import free_ports


async def answer(request):
    if request.path == "/echo":
        return web.Response(body=request.content_type.encode() + await request.read())
    if request.path == "/moved":
        return web.Response(status=307, headers={"Location": "/echo"})
    if request.path == "/huge":
        return web.Response(body=bytes(LARGEST_REPLY + 1))
    response = web.StreamResponse()
    await response.prepare(request)
    while request.path == "/drip":
        await response.write(b" ")
        await asyncio.sleep(0.02)
    request.transport.abort()
    return response


def call(url, timeout):
    async def run():
        calls = Calls()
        async with RawTestServer(answer) as server:
            reply = await calls.make(
                Call(str(server.make_url(url)) if url[0] == "/" else url, b"{}", timeout)
            )
            await calls.close()
        return reply

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("path", "timeout", "expected"),
    [
        ("/echo", 20, b"application/json{}"),
        ("/moved", 20, NoReply("it answered with HTTP status 307", 307)),
        ("/huge", 20, NoReply("its reply is larger than 10 MiB", 200)),
        ("/drip", 0.2, NoReply("no answer within 0.2s")),
        ("/cut", 20, NoReply("the connection broke, or does not speak HTTP")),
    ],
)
def test_a_call_gives_the_reply_or_says_why_not(path, timeout, expected):
    assert call(path, timeout) == expected


def test_a_closed_port_is_named_as_such():
    assert call(f"http://127.0.0.1:{free_ports(1)[0]}/", 20) == NoReply("cannot connect (Connection refused)")
