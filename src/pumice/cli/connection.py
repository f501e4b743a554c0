"""Requests that commands share. Slow to import, so a command imports it only when it runs."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from pumice.api.errors import PumiceError
from pumice.api.meta import Api, Json, Kind, Object
from pumice.api.volcano.bus import Command
from pumice.kube.client import Client, connect
from pumice.kube.kubeconfig import Cluster, Context, NoKubeconfig, User, find_context

T = TypeVar("T")
K = TypeVar("K", bound=Object)


def call(kubeconfig: Path | None, master: str, work: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with connect(context_of(kubeconfig and Path(kubeconfig), master)) as client:
            return await work(client)

    return asyncio.run(connected())


def context_of(kubeconfig: Path | None, master: str) -> Context:
    if not master:
        return find_context(kubeconfig)
    try:
        context = find_context(kubeconfig)
    except NoKubeconfig:
        context = Context(Cluster(), User())
    return context.at(master)


async def require(client: Client, api: Api) -> None:
    if not await client.serves(api):
        raise PumiceError(
            f"the cluster does not serve {api.resource}. Run `pumice install`, and restart Pumice."
        )


def read(kind: type[K], document: Json) -> K:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise PumiceError(f"cannot read {kind.api.kind} {document['metadata']['name']}: {error}") from None


async def send_command(client: Client, kind: Kind, name: str, namespace: str, action: str) -> None:
    """Ask the controller of an object to act on it."""
    uid = (await client.get(kind.api, name, namespace))["metadata"]["uid"]
    target = kind.named(namespace, name, uid).as_owner()
    metadata = {
        "generateName": f"{name[:200]}-{action.lower()}-",
        "namespace": namespace,
        "ownerReferences": [target],
    }
    await client.create(Command.api, {"metadata": metadata, "action": action, "target": target})
