"""Waiting for what no watch announces."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_EVERY = 0.1


async def poll(holds: Callable[[], Awaitable[bool]], timeout: float) -> bool:
    """Whether it came to hold in time. It is asked at least once, and never cut short."""
    deadline = time.monotonic() + timeout
    while not await holds():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_EVERY)
    return True
