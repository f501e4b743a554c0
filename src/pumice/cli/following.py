"""How a command follows objects. It outlasts broken watches and restarts of the API server."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from functools import partial

from pumice.api.inputs import Seen
from pumice.api.meta import Kind, Object, decode
from pumice.kube.client import Client
from pumice.kube.errors import ApiError

_RETRY_SECONDS = 1


async def follow(
    client: Client,
    kind: Kind,
    known: Iterable[Object] = (),
    *,
    namespace: str = "",
    name: str = "",
    version: int = 0,
) -> AsyncGenerator[Seen, None]:
    """Each state after `version`, or else from a list on, without end. A state may come twice.

    An object that was `known` or seen, and that a list lacks, comes as deleted, in its last known state.
    """
    present = {found.uid: found for found in known}
    selectors = {"fieldSelector": f"metadata.name={name}"} if name else {}
    while True:
        try:
            if not version:
                listed, version = await client.items(kind.api, partial(decode, kind), namespace, selectors)
                before, present = present, {found.uid: found for found in listed}
                for uid, found in before.items():
                    if uid not in present:
                        yield Seen(kind, found, deleted=True)
                for found in listed:
                    yield Seen(kind, found)
            async for batch, reached in client.watch(kind, version, namespace, name):
                version = reached
                for seen in batch:
                    present[seen.object.uid] = seen.object
                    if seen.deleted:
                        del present[seen.object.uid]
                    yield seen
        except ApiError as error:
            if error.status == 410:
                version = 0
            elif not error.transient:
                raise
        await asyncio.sleep(_RETRY_SECONDS)
