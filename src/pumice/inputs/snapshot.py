"""A cluster saved as one JSON file, for `pumice simulate`."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.meta import Json, Kind, Struct
from pumice.api.nesting import decode_json
from pumice.api.times import format_time
from pumice.api.volcano.scheduling import Queue
from pumice.core import Options, build_core
from pumice.inputs.objects import Found, part_of, unpacked
from pumice.inputs.published import options_of
from pumice.inputs.redaction import redacted
from pumice.inputs.validation import Invalid, convert
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.scheduler.reports.configuration import Published

KIND = "PumiceSnapshot"
VERSION = 1


class _File(Struct, frozen=True):
    taken_at: Annotated[datetime, msgspec.Meta(tz=True)]
    items: list[Any]
    configuration: Json | None = None


@dataclass(frozen=True, slots=True)
class Saved:
    taken_at: float
    options: Options | None
    objects: list[Found]


async def take_snapshot(client: Client, notes: list[str]) -> bytes:
    configuration = await _published(client)
    _options(configuration, notes)  # For its note, if a simulation will not be able to use it.
    items = [item for kind in build_core(Options())[0].kinds for item in await _items(client, kind)]
    # The time is read last, so that nothing in the file is younger.
    head = {"kind": KIND, "version": VERSION, "takenAt": format_time(time.time())}
    opening = msgspec.json.encode(head | {"configuration": configuration}).removesuffix(b"}")
    return opening + b',"items":[\n' + b",\n".join(items) + b"\n]}\n"


def open_snapshot(found: Found, notes: list[str]) -> Saved:
    if (version := found.document.get("version")) != VERSION:
        newer = "; upgrade Pumice" if isinstance(version, int) and version > VERSION else ""
        cause = f"this snapshot has format version {version!r}, and this Pumice reads version {VERSION}"
        raise found.error(cause + newer, ["version"])
    try:
        file = convert(found.document, _File, ())
    except Invalid as error:
        raise found.error(f"the snapshot is damaged: {error}", error.path) from None
    objects = list(unpacked(part_of(found, file.items, "items")))
    return Saved(file.taken_at.timestamp(), _options(file.configuration, notes), objects)


def _options(configuration: Json | None, notes: list[str]) -> Options | None:
    if configuration is None:
        notes.append("the snapshot has no scheduler configuration, as none was published")
        return None
    try:
        return options_of(msgspec.json.encode(configuration).decode())
    except PumiceError as error:
        notes.append(f"the snapshot's scheduler configuration cannot be used: {error}")
    names = configuration.get("schedulerNames")
    return Options(scheduler_names=tuple(map(str, names))) if names and isinstance(names, list) else None


async def _published(client: Client) -> Json | None:
    try:
        root = await client.get(Queue.api, keys.ROOT_QUEUE)
        text = root["metadata"].get("annotations", {}).get(keys.CONFIGURATION, "")
        published: Json = msgspec.to_builtins(msgspec.json.decode(text, type=Published))
    except (ApiError, msgspec.DecodeError):
        return None  # Whatever keeps Queues from being read is reported when they are listed.
    return published


async def _items(client: Client, kind: Kind) -> list[bytes]:
    def saved(item: msgspec.Raw) -> bytes:
        return msgspec.json.encode(redacted(kind, decode_json(item, Json)))

    try:
        if kind.api.optional and not await client.serves(kind.api):
            return []
        return (await client.items(kind.api, saved, "", {}))[0]
    except ApiError as error:
        if error.status == 403:
            raise PumiceError(f"you may not list {kind.api.resource} across the cluster") from None
        if error.status == 404:
            raise PumiceError(
                f"the cluster does not serve {kind.api.resource}; run `pumice install`"
            ) from None
        raise
