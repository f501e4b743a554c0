"""Publishes the scheduler's configuration on the root Queue, so that `pumice why` can decide as it does."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, WakeAt
from pumice.api.meta import Json, Key, Struct
from pumice.api.scheduling import Queue
from pumice.runtime.store import Change, Store
from pumice.scheduler.config import Config
from pumice.scheduler.plugins import PLUGINS

VERSION = 1
_REWRITE_AFTER = 60.0
_PRIVATE_NAME = re.compile(
    "url|uri(?!ty)|addr|host|endpoint|server|port$|token|secret|passw|credential|auth|cert|key$|pin$", re.I
)
_PLAIN_VALUE = re.compile(r"true|false|-?\d{1,9}(\.\d+)?", re.I)
_PLAIN_NAMES = re.compile(r"[\w./, -]*")


class Published(Struct, frozen=True):
    version: int
    scheduler_names: tuple[str, ...]
    configuration: Json
    withheld: dict[str, list[str]] = msgspec.field(default_factory=dict)
    """The names of the arguments that were left out, by plugin."""


def publishable(config: Config, scheduler_names: Sequence[str]) -> Published:
    """Made from the parsed file, so that nothing in a comment is published."""
    withheld: dict[str, list[str]] = {}

    def redacted(plugin: Json) -> Json:
        name, given = plugin["name"], plugin.get("arguments") or {}
        if private := sorted(key for key, value in given.items() if not _public(key, value, name in PLUGINS)):
            withheld[name] = private
            return plugin | {"arguments": {key: value for key, value in given.items() if key not in private}}
        return plugin

    tiers = [
        {"plugins": [redacted(plugin) for plugin in tier.get("plugins") or ()]}
        for tier in config.document.get("tiers") or ()
    ]
    # Its address may hold credentials, and no copy reads the load.
    document = {key: value for key, value in config.document.items() if key != "metrics"}
    return Published(VERSION, tuple(scheduler_names), document | {"tiers": tiers}, withheld)


def _public(name: str, value: Any, own: bool) -> bool:
    """Any text of a site's plugin may be a secret. Pumice's own plugins take lists of plain names too."""
    if name.startswith("binpack.resources.") and own:
        return True  # The weight of a resource, whatever that is called.
    if own and isinstance(value, dict) and not _PRIVATE_NAME.search(name):
        return all(_public(str(key), part, own) for key, part in value.items())
    if own and isinstance(value, list):
        return all(_public(name, part, own) for part in value)
    harmless = _PLAIN_NAMES if own else _PLAIN_VALUE
    return not _PRIVATE_NAME.search(name) and bool(harmless.fullmatch(str(value)))


class ConfigurationNote:
    kinds = (Queue,)

    def __init__(self, name: str, store: Store, scheduler_names: Sequence[str]) -> None:
        self.name = name
        self._queues = store[Queue]
        self._scheduler_names = scheduler_names
        self._text = ""
        self._written: tuple[str, float] | None = None
        """To which root Queue this text was written, and when."""

    def follow(self, config: Config) -> None:
        published = publishable(config, self._scheduler_names)
        self._text, self._written = msgspec.json.encode(published, order="sorted").decode(), None

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        return (keys.ROOT_QUEUE,) if change.latest.key == keys.ROOT_QUEUE else ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        root = self._queues.get(key)
        if not root or root.annotations.get(keys.CONFIGURATION) == self._text:
            return []
        # During a rolling update two schedulers differ, and must not overwrite each other in a loop.
        uid, when = self._written or ("", 0.0)
        if uid == root.uid and not failure and now < when + _REWRITE_AFTER:
            return [WakeAt(when + _REWRITE_AFTER)]
        self._written = root.uid, now
        return [
            Patch(root, {"metadata": {"annotations": {keys.CONFIGURATION: self._text}}}, lane=Lane.REPORT)
        ]
