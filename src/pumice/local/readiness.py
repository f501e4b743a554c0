"""Waits for a program that was just started to answer."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from ssl import SSLContext

import aiohttp

from pumice.live.polling import poll

_PER_REQUEST = aiohttp.ClientTimeout(total=10)


def becomes_ready(
    url: str,
    timeout: float,
    check: Callable[[], None],
    *,
    headers: Mapping[str, str] | None = None,
    tls: SSLContext | None = None,
) -> bool:
    """Whether `url` answered 200 in time. `check` ends the wait early, by raising."""

    async def ready() -> bool:
        check()
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                aiohttp.ClientSession(headers=headers, timeout=_PER_REQUEST) as session,
                session.get(url, ssl=tls or True) as reply,
            ):
                return reply.status == 200
        return False

    return asyncio.run(poll(ready, timeout))
