"""Publishes the scheduler's configuration on the root Queue, so that `pumice why` can decide as it does."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, WakeAt
from pumice.api.meta import Json, Key, Struct
from pumice.api.volcano.scheduling import Queue
from pumice.runtime.store import Change
from pumice.scheduler.config import Config
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.state.state import State

VERSION = 1
_REWRITE_AFTER = 60.0
_CLOCKS_CHANGE_AT = 1800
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
    utc_offset: Annotated[int, msgspec.Meta(gt=-86400, lt=86400)] = 0
    """Of its local time, in seconds. A machine's zone need not have a name."""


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
    if name.startswith("tdm.revocable-zone.") and own:
        return True  # A window, or the file would have been refused.
    if own and isinstance(value, list):
        return all(_public(name, part, own) for part in value)
    if own and isinstance(value, dict) and not _PRIVATE_NAME.search(name):
        return all(_public(str(key), part, own) for key, part in value.items())
    harmless = _PLAIN_NAMES if own else _PLAIN_VALUE
    return not _PRIVATE_NAME.search(name) and bool(harmless.fullmatch(str(value)))


class ConfigurationNote:
    kinds = (Queue,)

    def __init__(self, name: str, state: State, scheduler_names: Sequence[str]) -> None:
        self.name = name
        self._state = state
        self._scheduler_names = scheduler_names
        self._written: tuple[str, float] | None = None
        """To which root Queue it was written, and when."""

    def follow(self, config: Config) -> None:
        self._published, self._written = publishable(config, self._scheduler_names), None

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        return (keys.ROOT_QUEUE,) if change.latest.key == keys.ROOT_QUEUE else ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        zone = self._state.time_zone
        offset = datetime.fromtimestamp(now, zone).utcoffset()
        published = msgspec.structs.replace(
            self._published, utc_offset=int(offset.total_seconds()) if offset else 0
        )
        text = msgspec.json.encode(published, order="sorted").decode()
        root = self._state.store[Queue].get(key)
        if not root or root.annotations.get(keys.CONFIGURATION) == text:
            fixed = zone.utcoffset(None) is not None
            return [] if fixed else [WakeAt(now - now % _CLOCKS_CHANGE_AT + _CLOCKS_CHANGE_AT)]
        # During a rolling update two schedulers differ, and must not overwrite each other in a loop.
        uid, when = self._written or ("", 0.0)
        if uid == root.uid and not failure and now < when + _REWRITE_AFTER:
            return [WakeAt(when + _REWRITE_AFTER)]
        self._written = root.uid, now
        return [Patch(root, {"metadata": {"annotations": {keys.CONFIGURATION: text}}}, lane=Lane.REPORT)]
