"""/healthz tells a stuck core from an idle one."""

import asyncio
import threading

import aiohttp
from prometheus_client import CollectorRegistry

from pumice.live import endpoints
from pumice.live.decider import Pulse, decide
from pumice.live.watching.inbox import Inbox
from pumice.runtime.core import Core
from pumice.runtime.store import Store


def test_liveness_fails_while_the_core_is_stuck_but_not_while_it_is_idle(monkeypatch):
    monkeypatch.setattr(endpoints, "_STUCK_AFTER", 0.05)
    inbox, pulse, freed = Inbox(), Pulse(), threading.Event()
    threading.Thread(target=decide, args=(Core(Store(), []), inbox, lambda *_: None, pulse)).start()

    async def probe():
        listener = endpoints.Listener(endpoints.listen("127.0.0.1:0"))
        url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}/healthz"
        serving = endpoints.endpoints([listener], lambda: True, lambda: pulse.busy_for, CollectorRegistry())
        async with asyncio.timeout(20), serving, aiohttp.ClientSession() as http:
            for change, status in ((list, 200), (lambda: inbox.put([freed.wait]), 500), (freed.set, 200)):
                change()
                await asyncio.sleep(0.1)
                while (await http.get(url)).status != status:
                    await asyncio.sleep(0.02)

    try:
        asyncio.run(probe())
    finally:
        freed.set()
        inbox.close()
