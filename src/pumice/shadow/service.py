"""The shadow as a process. It has no writer, no elector and no way to call an extender."""

import asyncio
import gc
import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod
from pumice.core import Options
from pumice.diagnosis.whatif import CannotKnow
from pumice.kube.client import Client, connect
from pumice.kube.errors import ApiError
from pumice.live.decider import Pulse
from pumice.live.endpoints import Listener, endpoints
from pumice.live.logs import hide_secrets
from pumice.live.reload import ConfigFile
from pumice.live.service import Access
from pumice.live.watching.informers import follow, list_all
from pumice.scheduler.config import Config, without_extender
from pumice.shadow.differences import Shadow
from pumice.shadow.metrics import measure

log = logging.getLogger(__name__)

_LONGEST_PERIOD = 5.0
_ROUNDS_PER_GRACE = 4
_REST_PER_ROUND = 3


async def serve_shadow(
    options: Options, access: Access, file: ConfigFile | None, listeners: Sequence[Listener], grace: float
) -> None:
    """Run until cancelled."""
    # Each copy would repeat every warning, about things that happen only there.
    for name in ("scheduler", "controllers", "defragment", "runtime"):
        logging.getLogger(f"pumice.{name}").setLevel(logging.ERROR)
    shadow, pulse = Shadow(options, grace, time.time()), Pulse()

    def configure(config: Config) -> None:
        if without_extender(config) != config:
            log.warning("A shadow calls no extender, so it compares as if that plugin were not configured")
        if any(plugin.name == "usage" for tier in config.tiers for plugin in tier):
            log.warning('A shadow reads no load, so it compares as if "usage" were not configured')
        shadow.options = replace(options, config=config)

    configure(options.config)
    registry = measure(shadow, lambda: file is None or file.valid)
    async with (
        connect(access.context, read_only=True) as client,
        endpoints(
            listeners, lambda: shadow.compared_at > 0, lambda: pulse.busy_for, registry, shadow=shadow.report
        ),
    ):
        if access.rate_limit:
            client.gates.append(access.rate_limit.wait)
        tasks = await _watch(client, shadow)
        names = ", ".join(options.scheduler_names)
        log.info("Ready: shadowing schedulerName %s on %s, and writing nothing", names, client.server)
        period = min(_LONGEST_PERIOD, grace / _ROUNDS_PER_GRACE)
        tasks.append(asyncio.create_task(_compare(client, shadow, pulse, period)))
        if file:
            tasks.append(asyncio.create_task(file.follow(configure)))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()


async def _watch(client: Client, shadow: Shadow) -> list[asyncio.Task[None]]:
    def feed(letters: Iterable[Seen | Listed]) -> None:
        """Every event goes on in order, where an inbox would keep only each object's latest."""
        for letter in letters:
            shadow.history.receive(letter, time.time())

    feed(lists := await list_all(client, shadow.kinds))
    return [asyncio.create_task(follow(client, of.kind, of.version, feed)) for of in lists]


async def _compare(client: Client, shadow: Shadow, pulse: Pulse, period: float) -> None:
    complaint = ""
    while True:
        try:
            # In an outage the cache stands still, and every gang in it would seem to keep waiting.
            await client.latest_version(Pod)
            pulse.busy_since, now = time.monotonic(), time.time()
            shadow.end(await asyncio.to_thread(shadow.begin(now)), now)
            complaint = ""
        except Exception as error:
            shadow.interrupt(hide_secrets(str(error)))
            if complaint != (complaint := str(error)):
                bug = not isinstance(error, ApiError | CannotKnow)
                log.error("Could not compare, and will keep trying: %s", error, exc_info=bug)
        # Copies are full of cycles, and `pumice run` collects seldom.
        gc.collect()
        took, pulse.busy_since = pulse.busy_for, None
        await asyncio.sleep(max(period, _REST_PER_ROUND * took))
