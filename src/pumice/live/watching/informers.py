"""Keeps the core told about every object of the kinds that it watches."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from pumice.api.errors import PumiceError
from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Kind
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.live.backoff import backoff

log = logging.getLogger(__name__)

Deliver = Callable[[Sequence[Seen | Listed]], None]

_LIST_ATTEMPTS = 8
_SHORTEST_HEALTHY_WATCH = 1.0


async def list_all(client: Client, kinds: Sequence[Kind]) -> list[Listed]:
    """The first list of each kind that the cluster serves. Whatever goes wrong here ends the program."""
    replies = await asyncio.gather(*(_first_list(client, kind) for kind in kinds), return_exceptions=True)
    for reply in replies:
        if isinstance(reply, BaseException):
            raise reply
    absent = [kind.api for kind, reply in zip(kinds, replies, strict=True) if reply is None]
    if required := sorted(api.resource for api in absent if not api.optional):
        raise PumiceError(
            f"The cluster at {client.server} does not serve {', '.join(required)}. "
            "Run `pumice install` to add the CRDs."
        )
    for api in absent:
        log.info("The cluster does not serve %s, so the feature that needs it is off", api.resource)
    return [reply for reply in replies if isinstance(reply, Listed)]


async def _first_list(client: Client, kind: Kind) -> Listed | None:
    failures = 0
    while True:
        try:
            # Discovery needs no permission, and nobody should have to grant one for a kind that is not there.
            if kind.api.optional and not await client.serves(kind.api):
                return None
            return await client.list(kind)
        except ApiError as error:
            failures += 1
            if error.status == 404:
                return None
            if error.status == 403:
                raise _forbidden("list", kind, error) from None
            # A server that has only just learnt of a kind asks for patience. One that is silent gets none.
            if not (error.status and error.transient) or failures == _LIST_ATTEMPTS:
                raise
            await asyncio.sleep(error.retry_after or backoff(failures))


async def follow(client: Client, kind: Kind, start: int, deliver: Deliver) -> None:
    """Watch from `start` until cancelled, through closed watches, expired versions and outages."""
    version: int | None = start
    failures, first, reported = 0, True, ""
    broken = False
    while True:
        began = time.monotonic()
        wait = None
        try:
            # After etcd is restored, a watch from a version still to come would wait for it in silence.
            if version is None or (broken and await client.latest_version(kind) < version):
                version = await _relist(client, kind, deliver)
            broken = False
            async for events, reached in client.watch(kind, version):
                deliver(events)
                version, failures = reached, 0
                if reported:
                    log.info("Watching %s again", kind.api.resource)
                    reported = ""
        except ApiError as error:
            if first and error.status == 403:
                raise _forbidden("watch", kind, error) from None
            # 404: the CRD is gone, and may come back.
            if error.status in (404, 410):
                version = None
            broken = broken or error.status != 429
            if error.status not in (410, 429) and error.message != reported:
                log.warning("Lost the watch on %s, and will keep trying: %s", kind.api.resource, error)
                reported = error.message
            wait = error.retry_after or backoff(failures + 1)
        first = False
        # The server closes watches during a burst of writes, which is the worst time to pause.
        if wait is None and time.monotonic() - began > _SHORTEST_HEALTHY_WATCH:
            failures = 0
        else:
            await asyncio.sleep(wait or (backoff(failures) if failures else 0))
            failures += 1


async def _relist(client: Client, kind: Kind, deliver: Deliver) -> int:
    listed = await client.list(kind)
    deliver([listed])
    return listed.version


def _forbidden(verb: str, kind: Kind, error: ApiError) -> PumiceError:
    return PumiceError(f"Pumice needs permission to {verb} {kind.api.resource} in the whole cluster: {error}")
