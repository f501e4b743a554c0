"""The scheduler and the controllers as a process: endpoints, reloads and signals around the driver."""

import asyncio
import logging
import signal
from collections.abc import Coroutine, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from pumice.core import Options, build_core
from pumice.kube.client import connect
from pumice.kube.kubeconfig import Context
from pumice.live.driver import Driver
from pumice.live.election import Terms, elect
from pumice.live.endpoints import Listener, endpoints
from pumice.live.metrics import measure
from pumice.live.reload import ConfigFile
from pumice.live.writing.rate_limit import RateLimit

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Access:
    """How this process takes part in the cluster."""

    context: Context
    election: Terms | None
    rate_limit: RateLimit | None


async def until_signalled(service: Coroutine[None, None, None]) -> None:
    """Run until SIGTERM or SIGINT. A second signal stops waiting for the writes under way."""
    running = asyncio.create_task(service)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    try:
        await running
    except asyncio.CancelledError:
        log.info("Stopped")


async def serve(
    options: Options, access: Access, file: ConfigFile | None, listeners: Sequence[Listener]
) -> None:
    core, scheduler = build_core(options)
    electing = elect(access.context, access.election) if access.election else nullcontext()
    async with connect(access.context) as client, electing as election:
        if access.rate_limit:
            client.gates.append(access.rate_limit.wait)
        driver = Driver(core, client, election=election)
        registry = measure(driver, core, scheduler, lambda: file is None or file.valid)
        async with endpoints(listeners, driver.ready.is_set, lambda: driver.pulse.busy_for, registry):
            chores = [asyncio.create_task(_announce(driver, options))]
            if file and scheduler:
                reloading = file.follow(lambda config: driver.call(partial(scheduler.reconfigure, config)))
                chores.append(asyncio.create_task(reloading))
            try:
                await driver.run()
            finally:
                for chore in chores:
                    chore.cancel()


async def _announce(driver: Driver, options: Options) -> None:
    await driver.ready.wait()
    what, names = " and ".join(options.components), ", ".join(options.scheduler_names)
    log.info("Ready: running %s for schedulerName %s on %s", what, names, driver.client.server)
