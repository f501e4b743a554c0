"""Runs the simulated kubelet against a real API server."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from pumice.kube.client import connect
from pumice.live.driver import Driver
from pumice.runtime.core import Core
from pumice.runtime.kubelet import Kubelet
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store


@contextmanager
def simulated_kubelet(kubeconfig: Path) -> Iterator[Future[None]]:
    """It serves every node, from a thread. The future is done early only if it failed."""
    stop = Future[None]()
    with ThreadPoolExecutor(1, "kubelet") as thread:
        running = thread.submit(asyncio.run, _run(kubeconfig, stop))
        try:
            yield running
        finally:
            stop.set_result(None)
    running.result()


async def _run(kubeconfig: Path, stop: Future[None]) -> None:
    store = Store()
    core = Core(store, [Runner(Kubelet(store), store)])
    async with connect(kubeconfig) as client:
        driving = asyncio.create_task(Driver(core, client, flush_for=1).run())
        asyncio.wrap_future(stop).add_done_callback(lambda _: driving.cancel())
        with suppress(asyncio.CancelledError):
            await driving
