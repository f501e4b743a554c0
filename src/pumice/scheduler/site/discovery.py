"""Finds a site's plugins by their entry points. Their code runs only when a configuration names them."""

import importlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast

import msgspec

from pumice import plugin
from pumice.scheduler.protocols import Arguments
from pumice.scheduler.site.guard import FAULTS, HOOKS, Guarded, describe

Installed = dict[str, list[EntryPoint]]


def installed_plugins() -> Installed:
    found: Installed = {}
    for entry in entry_points(group="pumice.plugins"):
        found.setdefault(entry.name, []).append(entry)
    return found


class SitePlugin:
    """An imported class. Whatever is wrong with it is a ValueError that names it."""

    def __init__(self, name: str, entries: Sequence[EntryPoint], built_in: bool) -> None:
        self._name = name
        sources = " and ".join(sorted(entry.value for entry in entries))
        if built_in:
            raise ValueError(f'plugin "{name}" from {sources} clashes with a built-in name')
        if len(entries) > 1:
            raise ValueError(f'plugin "{name}" is installed more than once: {sources}')
        importlib.invalidate_caches()  # It may have been installed since the process started.
        with self._blamed(f"could not be loaded from {sources}"):
            self._class = entries[0].load()
            if not (isinstance(self._class, type) and issubclass(self._class, plugin.Plugin)):
                raise TypeError("it is not a subclass of pumice.plugin.Plugin")
            self.arguments_type = _arguments_type(self._class)

    def construct(self, arguments: Arguments) -> type[Guarded]:
        """Done while the configuration is read, so that a failure leaves the last good one in force."""
        with self._blamed("could not be constructed"):
            site = self._class(**msgspec.structs.asdict(arguments))
            if not (hooks := [hook for hook in HOOKS if callable(getattr(site, hook, None))]):
                raise TypeError(f"it defines none of {', '.join(HOOKS)}")
            keys = tuple(site.reads)
            if isinstance(site.reads, str) or not all(isinstance(key, str) for key in keys):
                raise TypeError("`reads` must be a list of strings")
            if not isinstance(site.reason, str):
                raise TypeError("`reason` must be a string")
            reason = site.reason.strip().rstrip(".") or f'node(s) were refused by plugin "{self._name}"'
        fields = {"name": self._name, "site": site, "hooks": hooks, "reason": reason, "pod_keys": keys}
        return type(self._class.__name__, (Guarded,), fields | {"arguments_type": self.arguments_type})

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            raise ValueError(f'plugin "{self._name}" {what}: {describe(error)}') from None


def _arguments_type(site: type) -> type[Arguments]:
    fields: list[Any] = []
    for name, parameter in inspect.signature(site, eval_str=True).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind = Any if parameter.annotation is parameter.empty else parameter.annotation
        msgspec.inspect.type_info(kind)  # Raises if no value could be checked against it.
        if parameter.default is parameter.empty:
            fields.append((name, kind))
        else:
            default = msgspec.field(default_factory=cast(Any, lambda value=parameter.default: value))
            fields.append((name, kind, default))
    return cast(type[Arguments], msgspec.defstruct("Arguments", fields, bases=(Arguments,), kw_only=True))
