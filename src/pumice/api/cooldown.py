"""Cooldown protection: how long after its start, and after how many evictions, a pod is left alone."""

import zlib
from collections.abc import Iterator
from typing import Literal

import msgspec

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.meta import Object, Struct
from pumice.api.pod import Pod
from pumice.api.times import parse_duration


class Count(Struct, frozen=True, array_like=True):
    evictions: int = 0
    last: tuple[str, ...] = ()
    """Digests of the UIDs that the last eviction took, so that trying it again does not count twice."""


class _Counts(Struct, frozen=True):
    version: Literal[1]
    counts: dict[str, Count]


def cooldown_time(pod: Object) -> float:
    for text in filter(None, (pod.labels.get(keys.COOLDOWN_TIME), pod.annotations.get(keys.COOLDOWN_TIME))):
        if (seconds := _duration(text)) is not None:
            return seconds
    return 0


def eviction_limit(*sources: Object | None) -> int | None:
    """The first valid value counts, annotations before labels. None is unlimited, and so is 0 or less."""
    for source in filter(None, sources):
        for given in (source.annotations, source.labels):
            if (limit := _integer(given.get(keys.MAX_COOLDOWN_TIMES, ""))) is not None:
                return limit if limit > 0 else None
    return None


def invalid_settings(source: Object) -> Iterator[str]:
    for given in (source.annotations, source.labels):
        if (text := given.get(keys.MAX_COOLDOWN_TIMES)) is not None and _integer(text) is None:
            yield f"Ignored {keys.MAX_COOLDOWN_TIMES}: {text[:40]!r} is not a whole number"
        if (text := given.get(keys.COOLDOWN_TIME)) is not None and _duration(text) is None:
            yield f"Ignored {keys.COOLDOWN_TIME}: {text[:40]!r} is not a duration such as 600s"


def count_key(pod: Pod) -> str:
    """A pod's name if its replacement gets the same one. Generated names share a count for each role."""
    if not pod.metadata.generate_name or (pod.controller and pod.controller.kind == "StatefulSet"):
        return pod.name
    return f"role/{pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, '')}"


def digest(pod: Pod) -> str:
    """Short, because all of an object's annotations must fit in 256 KiB."""
    return f"{zlib.crc32(pod.uid.encode()):08x}"


def read_counts(holder: Object) -> dict[str, Count]:
    """`holder` is the pods' Job, or else their PodGroup. Raises ValueError."""
    text = holder.annotations.get(keys.EVICTION_COUNTS)
    return msgspec.json.decode(text, type=_Counts).counts if text else {}


def write_counts(holder: Object, counts: dict[str, Count]) -> Patch:
    text = msgspec.json.encode(_Counts(1, counts)).decode()
    return Patch(holder, {"metadata": {"annotations": {keys.EVICTION_COUNTS: text}}}, guarded=True)


def _integer(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:
        return None


def _duration(text: str) -> float | None:
    try:
        return parse_duration(text.strip())
    except ValueError:
        return None
