"""Kubernetes' largest supported cluster on a real API server: `python -m benchmarks.largest --help`."""

import argparse
import asyncio
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import partial
from itertools import chain

import aiohttp
import uvloop

from benchmarks import large_cluster
from benchmarks.contenders import PUMICE, Pumice
from benchmarks.figures import print_header, print_row, spread
from benchmarks.large_cluster import Marks, Workload, api_of
from benchmarks.parallel import in_parallel
from benchmarks.usage import cpu_seconds, peak_megabytes
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.meta import Json, decode
from pumice.api.quantity import add
from pumice.api.volcano.oversubscription import allocatable_of
from pumice.kube.client import Client, connect, path_of
from pumice.local.control_plane import ControlPlane

_GANG = 8
_WORKERS = 8
_PUTS_PER_TRANSACTION = 100
_LONGEST_START = 900
_SETTLE = 10


async def fill(plane: ControlPlane, nodes: int, pods: int) -> int:
    """Returns how many bytes the pods take in etcd."""
    async with (
        connect(plane.kubeconfig) as client,
        aiohttp.ClientSession(f"http://{plane.etcd_address}") as etcd,
    ):
        sizes = []

        async def add_workload(workload: Workload) -> None:
            await _create(client, large_cluster.companions(workload))
            sizes.append(await _add_pods(client, etcd, workload))

        await Pumice().install(plane)
        bodies = chain(large_cluster.namespaces(), map(large_cluster.node, range(nodes)))
        await in_parallel(lambda body: _create(client, [body]), bodies, _WORKERS)
        await in_parallel(add_workload, large_cluster.workloads(pods, nodes), _WORKERS)
        return sum(sizes)


async def _create(client: Client, bodies: Iterable[Json]) -> None:
    for body in bodies:
        await client.create(api_of(body), body)


async def _add_pods(client: Client, etcd: aiohttp.ClientSession, workload: Workload) -> int:
    """The API server stores the first pod. The rest are copies of it in etcd, with their own marks."""

    async def ask(path: str, request: Json) -> Json:
        async with etcd.post(f"/v3/kv/{path}", json=request, raise_for_status=True) as reply:
            return await reply.json()

    def key(marks: Marks) -> str:
        return b64encode(f"/registry/pods/{workload.namespace}/{marks.name}".encode()).decode()

    first, *others = workload.pods
    body = large_cluster.pod(workload, first)
    first = first._replace(uid=(await client.create(Pod.api, body))["metadata"]["uid"])
    await client.patch(Pod.api, first.name, {"status": body["status"]}, workload.namespace, "status")
    stored = b64decode((await ask("range", {"key": key(first)}))["kvs"][0]["value"])
    puts = [{"key": key(marks), "value": b64encode(_copy(stored, first, marks)).decode()} for marks in others]
    for start in range(0, len(puts), _PUTS_PER_TRANSACTION):
        await ask("txn", {"success": [{"requestPut": put} for put in puts[start:][:_PUTS_PER_TRANSACTION]]})
    return len(stored) * len(workload.pods)


def _copy(stored: bytes, original: Marks, marks: Marks) -> bytes:
    """Protobuf stays valid, because no length changes."""
    for old, new in zip(original, marks, strict=True):
        stored = stored.replace(_protobuf(old), _protobuf(new))
    return stored


def _protobuf(mark: str | int) -> bytes:
    if isinstance(mark, str):
        return mark.encode()
    return bytes([*(mark >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)), mark >> 28])


async def bare_list(plane: ControlPlane, expected: int) -> float:
    """Seconds to fetch the pods page by page, decoding none."""
    async with connect(plane.kubeconfig) as client:
        started = time.monotonic()
        found, _ = await client.items(Pod.api, len, "", {})
        if len(found) != expected:
            raise SystemExit(f"The API server lists {len(found):,} pods, not {expected:,}.")
        return time.monotonic() - started


async def start_pumice(plane: ControlPlane, gang: str) -> tuple[float, float, float]:
    """Seconds from its start to the first bind, its CPU seconds by then, and its peak megabytes."""
    async with connect(plane.kubeconfig) as client:
        await _create(client, large_cluster.waiting_gang(gang, _GANG))
        version = await client.latest_version(Pod)
        flags = f"--kubeconfig={plane.kubeconfig}", "--listen-address=127.0.0.1:0"
        started = time.monotonic()
        process = await asyncio.create_subprocess_exec(PUMICE, "run", *flags)
        try:
            bound: dict[str, tuple[float, float]] = {}
            nodes: set[str] = set()
            while len(bound) < _GANG:
                if process.returncode is not None or time.monotonic() > started + _LONGEST_START:
                    raise SystemExit(f"Only {len(bound)} of {_GANG} pods were bound.")
                async for events, reached in client.watch(Pod, version, "team-0"):
                    version = reached
                    for pod in (event.object for event in events):
                        if pod.name.startswith(gang) and pod.spec.node_name:
                            nodes.add(pod.spec.node_name)
                            bound.setdefault(pod.name, (time.monotonic() - started, cpu_seconds(process.pid)))
                    if len(bound) == _GANG:
                        break
            await asyncio.sleep(_SETTLE)
            for node in nodes:
                await _check_room(client, node)
            return *min(bound.values()), peak_megabytes(process.pid)
        finally:
            # It gives up its Leases, so the next need not wait for them.
            if process.returncode is None:
                process.terminate()
            await process.wait()


async def _check_room(client: Client, name: str) -> None:
    selector = {"fieldSelector": f"spec.nodeName={name}", "resourceVersion": "0"}  # From the cache's index.
    pods, _ = await client.items(Pod.api, partial(decode, Pod), "", selector)
    free = allocatable_of(decode(Node, await client.send("GET", path_of(Node.api, name=name))))
    for pod in pods:
        add(free, pod_requests(pod.spec), -1)
    if min(free.values()) < 0:
        raise SystemExit(f"Node {name} is overbooked.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a Markdown table of medians and ranges.")
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    if options.pods > 30 * options.nodes:
        parser.error("more than 30 pods a node would overbook the GPUs")
    with ControlPlane() as plane:
        started = time.monotonic()
        stored = uvloop.run(fill(plane, options.nodes, options.pods))
        print(
            f"{options.nodes:,} nodes and {options.pods:,} pods of {stored / options.pods / 1000:.1f} kB "
            f"in etcd, filled in {time.monotonic() - started:.0f} s\n",
            flush=True,
        )
        runs = []
        for run in range(options.repeat):
            listed = uvloop.run(bare_list(plane, options.pods + run * _GANG))
            runs.append((listed, *uvloop.run(start_pumice(plane, f"waiting-{run}"))))
    print_header("Bare list of the pods, s", "Start to first bind, s", "Pumice's CPU by then, s", "Peak MB")
    print_row(*(spread(figures, 1) for figures in zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
