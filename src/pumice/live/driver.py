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
from pumice.api.inputs import Listed
from pumice.kube.client import Client
from pumice.live.decider import Pulse, decide
from pumice.live.election import Election, LostLease
from pumice.live.watching.inbox import Inbox
from pumice.live.watching.informers import Deliver, follow, list_all
from pumice.live.watching.standby import Standby
from pumice.live.writing.writer import Writer
from pumice.runtime.core import Core

log = logging.getLogger(__name__)


class Driver:
    """Create it inside the event loop. From `run` on, touch the core only through `call`."""

    def __init__(
        self, core: Core, client: Client, *, election: Election | None = None, flush_for: float = 15.0
    ) -> None:
        self.client = client
        self.inbox = Inbox()
        self.writer = Writer(client, lambda result: self.inbox.put([result]))
        self.ready = asyncio.Event()
        """Set once every kind is listed and the core has taken its first step, or this process stands by."""
        self.leading = False
        """Whether the core runs. A standby's does not, so a `call` waits for the takeover."""
        self.pulse = Pulse()
        self._election = election
        self.on_step: Callable[[float], None] = lambda seconds: None
        self._core = core
        self._flush_for = flush_for
        self._loop = asyncio.get_running_loop()

    @property
    def in_charge(self) -> bool:
        """A leader past its renew deadline sends nothing, and may have been replaced without knowing."""
        return self.leading and (not self._election or self._election.in_force)

    def call(self, function: Callable[[], None]) -> None:
        """Have the core's thread call this before its next step."""
        self.inbox.put([function])

    async def run(self) -> None:
        """Run until cancelled, then finish the writes under way for up to `flush_for` seconds."""
        if not (election := self._election):
            await self._lead(await list_all(self.client, self._core.kinds))
            return
        try:
            standby = None if await election.attempt() else await self._stand_by(election)
            await self._hold(election, standby)
        finally:
            await election.release()

    async def _stand_by(self, election: Election) -> Standby:
        """Keep a cache until elected."""
        lists = await list_all(self.client, self._core.kinds)
        # Only now: the lists explain an absent server or bad credentials better.
        election.report()
        standby = Standby()
        standby.watches = self._watch(lists, standby.put)
        self.ready.set()
        campaign = asyncio.create_task(election.campaign())
        try:
            await _first(campaign, *standby.watches)
        except BaseException:
            await _cancel(campaign, *standby.watches)
            raise
        return standby

    async def _hold(self, election: Election, standby: Standby | None) -> None:
        self.client.gates.append(election.fence)
        self.writer.fence = election.fence
        holding = asyncio.create_task(election.hold())
        leading = asyncio.create_task(self._take_over(standby))
        try:
            await _first(holding, leading)
        except LostLease:
            self._flush_for = 0
            raise
        finally:
            try:
                # Renewals go on until the last write is through.
                await _cancel(leading)
            finally:
                await _cancel(holding)

    async def _take_over(self, standby: Standby | None) -> None:
        """Decide on nothing older than the election."""
        lists = await (standby.hand_over(self.client) if standby else list_all(self.client, self._core.kinds))
        await self._lead(lists)

    async def _lead(self, lists: list[Listed]) -> None:
        watches = self._watch(lists, self.inbox.put)
        self.leading = True
        thread = ThreadPoolExecutor(1, "core")
        deciding = self._loop.run_in_executor(
            thread, decide, self._core, self.inbox, self._hand_over, self.pulse
        )
        thread.shutdown(wait=False)
        try:
            await _first(deciding, *watches)
        finally:
            self.inbox.close()
            await _cancel(*watches)
            await asyncio.gather(deciding, return_exceptions=True)
            self.ready.clear()
            # Stopping between two binds of a gang would leave it half bound.
            if unfinished := await self.writer.close(self._flush_for):
                log.warning("Gave up on %d writes after %.0f s", unfinished, self._flush_for)
            self.leading = False

    def _watch(self, lists: list[Listed], deliver: Deliver) -> list[asyncio.Task[None]]:
        deliver(lists)
        watches = [asyncio.create_task(follow(self.client, of.kind, of.version, deliver)) for of in lists]
        lists.clear()  # The callers' frames would keep every listed object for good.
        return watches

    def _hand_over(self, chains: list[Chain], seconds: float) -> None:
        """Called on the core's thread."""
        self.on_step(seconds)
        if chains or not self.ready.is_set():
            self._loop.call_soon_threadsafe(self._start, chains)

    def _start(self, chains: list[Chain]) -> None:
        self.writer.start(chains)
        self.ready.set()


async def _first(*parts: asyncio.Future[Any]) -> None:
    """Wait for one to end, and raise what it raised."""
    ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
    ended.pop().result()


async def _cancel(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
