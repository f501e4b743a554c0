"""Keeps a fixed number of requests in flight."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


async def in_parallel(handle: Callable[[T], Awaitable[object]], items: Iterator[T], workers: int) -> None:
    async def work() -> None:
        for item in items:
            await handle(item)

    await asyncio.gather(*(work() for _ in range(workers)))
