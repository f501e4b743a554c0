"""Koordinator's DeschedulerConfiguration. Whatever is unknown or ill-typed is an error that names it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from pumice.api.documents import parse_documents, read_file
from pumice.api.errors import PumiceError, hint
from pumice.api.meta import Json
from pumice.api.selectors import LabelSelector
from pumice.api.times import parse_duration
from pumice.controllers.descheduler.document import (
    API_VERSION,
    KIND,
    DefaultEvictorArgs,
    Document,
    PluginSet,
    ProfileSection,
)
from pumice.controllers.descheduler.plugin import Plugin
from pumice.controllers.descheduler.plugins import PLUGINS
from pumice.controllers.migration.settings import MigrationSettings, check_selector

T = TypeVar("T")

LARGEST_FILE = 2**20
MIGRATION, DIRECT, DEFRAGMENT = "MigrationController", "DefaultEvictor", "Defragment"


@dataclass(frozen=True, slots=True)
class Enabled:
    name: str
    type: type[Plugin]
    arguments: Any


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    node_selector: LabelSelector
    plugins: tuple[Enabled, ...]
    evictor: str
    filters: tuple[str, ...]
    direct: DefaultEvictorArgs


@dataclass(frozen=True, slots=True)
class DeschedulerConfig:
    interval: float
    """0 means one round only."""
    dry_run: bool
    node_selector: LabelSelector
    most_per_node: int | None
    most_per_namespace: int | None
    most_in_total: int | None
    profiles: tuple[Profile, ...]
    migration: MigrationSettings
    defragment: Json | None
    """Defragment's `args` as they were written, or None if no profile enables it."""
    defragment_selector: LabelSelector
    """The `nodeSelector` of the profile that enables it."""


def load_descheduler_config(path: Path) -> DeschedulerConfig:
    return parse_descheduler_config(read_file(path, LARGEST_FILE), str(path))


def parse_descheduler_config(
    text: str | bytes,
    source: str = "the descheduler configuration",
    plugins: Mapping[str, type[Plugin]] = PLUGINS,
) -> DeschedulerConfig:
    try:
        document = _only(parse_documents(text, source))
        if document.get("kind") == "ConfigMap":
            files = convert(document.get("data"), dict[str, str], "the ConfigMap's data")
            if len(files) != 1:
                raise ValueError(f"the ConfigMap must hold one file, and holds {len(files)}")
            [(name, inner)] = files.items()
            document = _only(parse_documents(inner, f"{source}, {name}"))
        if (document.get("apiVersion"), document.get("kind")) != (API_VERSION, KIND):
            raise ValueError(f"it must have `apiVersion: {API_VERSION}` and `kind: {KIND}`")
        return _config(convert(document, Document, "the configuration"), plugins)
    except ValueError as error:
        raise PumiceError(f"{source}: {error}") from None


def convert(value: Any, type: type[T], what: str) -> T:
    """An empty value means the default, and quoted numbers and booleans mean what they say."""
    try:
        known = _known({} if value is None else value, inspect.type_info(type), "")
        return msgspec.convert(known, type, strict=False)
    except ValueError as error:
        raise ValueError(f"{what}: {error}".replace("`$.", "`")) from None


def _known(value: Any, shape: inspect.Type, path: str) -> Any:
    """Also looks into label selectors, where a misspelt key would select everything."""
    if isinstance(shape, inspect.UnionType):
        for choice in shape.types:
            value = _known(value, choice, path)
    elif isinstance(shape, inspect.CollectionType) and isinstance(value, list):
        return [_known(item, shape.item_type, f"{path}[{place}]") for place, item in enumerate(value)]
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for key in value:
            if key not in fields:
                where = f" in {path[1:]}" if path else ""
                raise ValueError(f'unknown or unsupported key "{key}"{where}{hint(str(key), fields)}')
        given = ((key, part) for key, part in value.items() if part is not None)
        value = {key: _known(part, fields[key], f"{path}.{key}") for key, part in given}
        if shape.cls is LabelSelector:
            check_selector(path[1:], msgspec.convert(value, LabelSelector))
    return value


def _only(documents: list[Any]) -> Json:
    if len(documents) != 1:
        raise ValueError("it must hold one YAML document" if documents else "it is empty")
    return convert(documents[0], dict[str, Any], "the top level")


def _config(document: Document, plugins: Mapping[str, type[Plugin]]) -> DeschedulerConfig:
    _check_once([section.name for section in document.profiles], "profile")
    profiles, migrations, defragments = [], [], []
    for section in document.profiles:
        try:
            arguments = _arguments(section, plugins)
            profiles.append(_profile(section, arguments, plugins))
        except ValueError as error:
            raise ValueError(f'profile "{section.name}": {error}') from None
        if MIGRATION in arguments:
            migrations.append(arguments[MIGRATION])
        if any(plugin.name == DEFRAGMENT for plugin in section.plugins.balance.enabled):
            defragments.append((arguments.get(DEFRAGMENT, {}), section.node_selector))
    if any(settings != migrations[0] for settings in migrations):
        raise ValueError(f"profiles give {MIGRATION} different args, but there is only one: set them once")
    if len(defragments) > 1:
        raise ValueError(f"{DEFRAGMENT} serves the whole cluster: enable it in one profile")
    return DeschedulerConfig(
        parse_duration(document.descheduling_interval),
        document.dry_run,
        document.node_selector,
        document.max_no_of_pods_to_evict_per_node,
        document.max_no_of_pods_to_evict_per_namespace,
        document.max_no_of_pods_to_evict_total,
        tuple(profiles),
        migrations[0] if migrations else MigrationSettings(),
        *(defragments[0] if defragments else (None, LabelSelector())),
    )


def _arguments(section: ProfileSection, plugins: Mapping[str, type[Plugin]]) -> dict[str, Any]:
    """Those of plugins that are not enabled are checked too."""
    types: dict[str, Any] = {name: plugin.arguments_type for name, plugin in plugins.items()}
    types |= {MIGRATION: MigrationSettings, DIRECT: DefaultEvictorArgs, DEFRAGMENT: dict[str, Any]}
    _check_once([entry.name for entry in section.plugin_config], "the pluginConfig of")
    arguments = {}
    for entry in section.plugin_config:
        _check_known(entry.name, types)
        given = {key: value for key, value in entry.args.items() if key != "apiVersion"}
        if (kind := given.pop("kind", None)) not in (None, f"{entry.name}Args"):
            raise ValueError(f'the args of {entry.name} have kind "{kind}", not "{entry.name}Args"')
        arguments[entry.name] = convert(given, types[entry.name], f"the args of {entry.name}")
    return arguments


def _profile(section: ProfileSection, arguments: Json, plugins: Mapping[str, type[Plugin]]) -> Profile:
    points: dict[str, tuple[str, ...]] = {name: (plugin.point,) for name, plugin in plugins.items()}
    points |= {MIGRATION: ("evict", "filter"), DIRECT: ("evict", "filter"), DEFRAGMENT: ("balance",)}

    def names(point: str, *defaults: str) -> tuple[str, ...]:
        listed: PluginSet = getattr(section.plugins, point)
        enabled, disabled = [each.name for each in listed.enabled], [each.name for each in listed.disabled]
        _check_once(enabled, "plugin")
        for name in (*enabled, *(name for name in disabled if name != "*")):
            _check_known(name, points)
        if stray := next((name for name in enabled if point not in points[name]), None):
            raise ValueError(f'plugin "{stray}" belongs under {points[stray][0]}, not under {point}')
        return (*(name for name in defaults if not {name, "*"} & {*enabled, *disabled}), *enabled)

    evictors = names("evict", MIGRATION)
    if len(evictors) != 1:
        raise ValueError(
            f'evict needs one plugin, and has {len(evictors)}. To use {DIRECT}, disable "{MIGRATION}" there'
        )
    filters = names("filter", MIGRATION)
    # Arbitration would refuse what MigrationController's filter does, and no evictor goes unfiltered.
    if not filters or evictors == (MIGRATION,):
        filters = tuple(dict.fromkeys((*filters, *evictors)))
    enabled = []
    for name in (*names("deschedule"), *names("balance")):
        if plugin := plugins.get(name):
            if name not in arguments:
                arguments[name] = convert({}, plugin.arguments_type, f"the args of {name}")
            enabled.append(Enabled(name, plugin, arguments[name]))
    direct = arguments.get(DIRECT, DefaultEvictorArgs())
    return Profile(section.name, section.node_selector, tuple(enabled), evictors[0], filters, direct)


def _check_known(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f'unknown plugin "{name}"{hint(name, known) or "; there are " + ", ".join(known)}')


def _check_once(names: list[str], what: str) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'{what} "{twice[0]}" is listed twice')
