"""Runs any core against a real API server.

async with connect(kubeconfig) as client:
    await Driver(core, client).run()  # until cancelled
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pumice.api.effects import Chain
from pumice.kube.client import Client
from pumice.live.decider import decide
from pumice.live.inbox import Inbox
from pumice.live.informers import follow, list_all
from pumice.live.writer import Writer
from pumice.runtime.core import Core

log = logging.getLogger(__name__)


class Driver:
    """Create it inside the event loop. From `run` on, touch the core only through `call`."""

    def __init__(self, core: Core, client: Client, *, flush_for: float = 15.0) -> None:
        self.client = client
        self.inbox = Inbox()
        self.writer = Writer(client, lambda result: self.inbox.put([result]))
        self.ready = asyncio.Event()
        """Set once every kind is listed and the core has taken its first step."""
        self.on_step: Callable[[float], None] = lambda seconds: None
        self._core = core
        self._flush_for = flush_for
        self._loop = asyncio.get_running_loop()

    def call(self, function: Callable[[], None]) -> None:
        """Have the core's thread call this before its next step."""
        self.inbox.put([function])

    async def run(self) -> None:
        """Run until cancelled, then finish the writes under way for up to `flush_for` seconds."""
        watches = await self._list_and_watch()
        thread = ThreadPoolExecutor(1, "core")
        deciding = self._loop.run_in_executor(thread, decide, self._core, self.inbox, self._hand_over)
        thread.shutdown(wait=False)
        parts: list[asyncio.Future[Any]] = [deciding, *watches]
        try:
            ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            self.inbox.close()
            for watch in watches:
                watch.cancel()
            await asyncio.gather(*parts, return_exceptions=True)
            self.ready.clear()
            # Stopping between two binds of a gang would leave it half bound.
            if unfinished := await self.writer.close(self._flush_for):
                log.warning("Gave up on %d writes after %.0f s", unfinished, self._flush_for)

    async def _list_and_watch(self) -> list[asyncio.Task[None]]:
        lists = await list_all(self.client, self._core.kinds)
        self.inbox.put(lists)
        return [asyncio.create_task(follow(self.client, of.kind, of.version, self.inbox)) for of in lists]

    def _hand_over(self, chains: list[Chain], seconds: float) -> None:
        """Called on the core's thread."""
        self.on_step(seconds)
        if chains or not self.ready.is_set():
            self._loop.call_soon_threadsafe(self._start, chains)

    def _start(self, chains: list[Chain]) -> None:
        self.writer.start(chains)
        self.ready.set()
