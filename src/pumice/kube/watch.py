"""One watch request, and the events in its stream."""

import random
from collections.abc import AsyncIterator, Iterator, Sequence
from urllib.parse import urlencode

import msgspec

from pumice.api.inputs import Seen
from pumice.api.meta import Kind, Struct, decode
from pumice.api.nesting import decode_json
from pumice.kube.errors import ApiError, Status
from pumice.kube.transport import Transport

# Kubernetes promises no bookmarks, and HTTP/1.1 has no ping. The one sign of life that a quiet watch owes
# is to end on time, so watches are short. The spread keeps them from all being renewed together.
SECONDS = (30, 40)


class _Event(Struct, frozen=True):
    type: str
    object: msgspec.Raw


async def watch(
    transport: Transport, kind: Kind, path: str, version: int, name: str
) -> AsyncIterator[tuple[Sequence[Seen], int]]:
    seconds = random.randint(*SECONDS)
    query = f"watch=true&allowWatchBookmarks=true&resourceVersion={version}&timeoutSeconds={seconds}"
    if name:
        query += "&" + urlencode({"fieldSelector": f"metadata.name={name}"})
    rest = b""
    try:
        async for chunk in transport.stream(f"{path}?{query}", seconds):
            *lines, rest = (rest + chunk).split(b"\n")
            for batch in _batch(kind, lines):
                yield batch
    except msgspec.DecodeError:
        raise transport.garbled() from None


def _batch(kind: Kind, lines: list[bytes]) -> Iterator[tuple[list[Seen], int]]:
    """At most one batch. Whatever came before an error is yielded before that is raised."""
    seen, version, failure = [], "", None
    for line in lines:
        event = decode_json(line, _Event)
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=Status)
            break
        found = decode(kind, event.object)
        version = found.metadata.resource_version
        if event.type != "BOOKMARK":
            seen.append(Seen(kind, found, event.type == "DELETED", event.object))
    if version:
        yield seen, int(version)
    if failure:
        wait = failure.details.retry_after_seconds
        raise ApiError(failure.code, failure.reason, failure.message, wait, failure.causes)
