"""The scheduler and the controllers as a process: endpoints, reloads and signals around the driver."""

import asyncio
import logging
import signal
import socket
from functools import partial
from pathlib import Path

from pumice.core import Options, build_core
from pumice.kube.client import connect
from pumice.live.driver import Driver
from pumice.live.endpoints import endpoints
from pumice.live.metrics import measure
from pumice.live.reload import ConfigFile

log = logging.getLogger(__name__)


async def serve(
    options: Options, kubeconfig: Path | None, file: ConfigFile | None, listener: socket.socket
) -> None:
    """Run until SIGTERM or SIGINT. A second signal stops waiting for the writes under way."""
    running = asyncio.create_task(_serve(options, kubeconfig, file, listener))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    try:
        await running
    except asyncio.CancelledError:
        log.info("Stopped")


async def _serve(
    options: Options, kubeconfig: Path | None, file: ConfigFile | None, listener: socket.socket
) -> None:
    core, scheduler = build_core(options)
    async with connect(kubeconfig) as client:
        driver = Driver(core, client)
        registry = measure(driver, lambda: file is None or file.valid)
        async with endpoints(listener, driver.ready.is_set, registry):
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
