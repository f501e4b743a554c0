"""Decides nothing, watches nothing and reports nothing: it only posts Bindings, so it is the limit."""

import asyncio
import itertools
import sys
from pathlib import Path

import uvloop

from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.kube.client import connect, path_of

IN_FLIGHT = 32


async def main(kubeconfig: Path) -> None:
    async with connect(kubeconfig) as client:
        pods, nodes = await asyncio.gather(client.list(Pod), client.list(Node))
        pairs = zip(pods.objects, itertools.cycle(nodes.objects))

        async def post() -> None:
            for pod, node in pairs:
                binding = {"metadata": {"name": pod.name}, "target": {"name": node.name}}
                await client.send("POST", path_of(Pod.api, pod.namespace, pod.name, "binding"), binding)

        await asyncio.gather(*(post() for _ in range(IN_FLIGHT)))
        await asyncio.Event().wait()  # Its memory is read afterwards.


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1])))
