"""The dashboard at 5,000 nodes, with no API server: `python -m benchmarks.dashboard [PICTURE]`."""

import asyncio
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any, cast

from pumice.api.inputs import Listed
from pumice.api.meta import Json
from pumice.kube.kubeconfig import Cluster, Context, User
from pumice.simulator.documents import typed
from pumice.web.mirror import KINDS, Contents, Mirror
from pumice.web.overview import overview
from pumice.web.server import Routes, serving
from tests.support import manifests
from tests.support.browser import open_page

NODES, RACK, QUEUES, WAITING = 5_000, 32, 50, 5_000
_TIMED = """async () => {
    const started = performance.now();
    %s;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - started;
}"""
_REDRAW = _TIMED % 'dispatchEvent(new Event("resize"))'
_MOVE = _TIMED % 'document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown"}))'
_SIZES = 'performance.getEntriesByType("resource").findLast((e) => e.name.includes("overview")).toJSON()'


def objects() -> Iterator[Json]:
    """Each node runs one gang of seven pods with a GPU each."""
    yield from (manifests.queue(f"queue-{n}") for n in range(QUEUES))
    for first in range(0, NODES, RACK):
        yield manifests.hypernode(f"rack-{first // RACK}", nodes=[f"gpu-{first + n}" for n in range(RACK)])
    for n in range(NODES):
        yield manifests.node(f"gpu-{n}", gpu=8)
        group = manifests.pod_group(f"gang-{n}", 7, queue=f"queue-{n // 20 % QUEUES}")
        yield group | {"status": {"phase": "Running", "running": 7}}
        yield from (
            manifests.pod(f"gang-{n}-{i}", group=f"gang-{n}", node=f"gpu-{n}", gpu=1) for i in range(7)
        )
    for n in range(WAITING):
        yield manifests.pod_group(f"waiting-{n}", 1, queue=f"queue-{n % QUEUES}")
        yield manifests.pod(f"waiting-{n}", group=f"waiting-{n}", gpu=8)


def load() -> Contents:
    documents, contents = list(objects()), Contents()
    for serial, document in enumerate(documents):
        document["metadata"]["uid"] = str(serial)
    for kind in KINDS:
        contents.receive(Listed(kind, [typed(kind, d) for d in documents if d["kind"] == kind.api.kind], 1))
    return contents


def browse(port: int) -> None:
    with open_page() as page:
        started = time.monotonic()
        page.goto(f"http://127.0.0.1:{port}/")
        page.wait_for_selector("#jobs td")
        print(f"First picture: {time.monotonic() - started:.2f} s")
        sizes = page.evaluate(_SIZES)
        print(f"One refresh: {sizes['encodedBodySize']:,} bytes, from {sizes['decodedBodySize']:,}")
        page.focus("#map")
        for what, script in (("Drawing the map", _REDRAW), ("An arrow key", _MOVE)):
            print(f"{what}: {statistics.median(page.evaluate(script) for _ in range(9)):.0f} ms")
        if sys.argv[1:]:
            page.screenshot(path=sys.argv[1], full_page=True)


async def main() -> None:
    mirror = Mirror(cast(Any, None))  # It is never run, so it needs no client.
    mirror.contents = load()
    started = time.process_time()
    overview(mirror.contents.copy())
    print(f"Working out a refresh: {time.process_time() - started:.2f} s of CPU")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serving(listener, Routes(mirror, Context(Cluster(), User()), None)):
            await asyncio.to_thread(browse, listener.getsockname()[1])


if __name__ == "__main__":
    asyncio.run(main())
