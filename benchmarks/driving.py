"""Drives the core with no API server, on a clock that stands still."""

import time
from collections.abc import Iterable

import msgspec

from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.inputs import Listed
from pumice.api.meta import Api, Json
from pumice.api.volcano.scheduling import Queue
from pumice.runtime.core import Core

DEFAULT_QUEUE = Queue.api, {"metadata": {"name": keys.DEFAULT_QUEUE}}


def load(core: Core, objects: Iterable[tuple[Api, Json]]) -> float:
    """List the objects to the core, and return how long it took to take them in."""
    by_api: dict[Api, list[Json]] = {}
    for serial, (api, body) in enumerate(objects, 1):
        metadata = body["metadata"] | {"uid": f"uid-{serial}", "resourceVersion": str(serial)}
        by_api.setdefault(api, []).append(body | {"metadata": metadata})
    lists = [Listed(kind, msgspec.convert(by_api.get(kind.api, []), list[kind]), 1) for kind in core.kinds]
    started = time.process_time()
    for listed in lists:
        core.receive(listed, 0)
    return time.process_time() - started


def settle(core: Core) -> list[Bind]:
    """Step until nothing is due, and return what was bound."""
    binds: list[Bind] = []
    while core.due() == 0:
        binds += [chain.steps[0] for chain in core.step(0) if isinstance(chain.steps[0], Bind)]
    return binds
