"""Koordinator's DeschedulerConfiguration. Whatever is unknown or ill-typed is an error that names it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError, check_known
from pumice.api.files import read_file
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.meta import Json
from pumice.api.mistakes import Mistake, Mistakes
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
from pumice.controllers.descheduler.plugins import DESCHEDULER_PLUGINS
from pumice.controllers.descheduler.sections import convert, review
from pumice.controllers.migration.settings import MigrationSettings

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
    plugins: Mapping[str, type[Plugin]] = DESCHEDULER_PLUGINS,
) -> DeschedulerConfig:
    try:
        document = _only(parse_documents(text, source))
        if document.get("kind") == "ConfigMap":
            files = convert(document.get("data"), dict[str, str], "the ConfigMap's data")
            if len(files) != 1:
                raise ValueError(f"the ConfigMap must hold one file, and holds {len(files)}")
            [(name, inner)] = files.items()
            document = _only(parse_documents(inner, f"{source}, {name}"))
    except ValueError as error:
        raise PumiceError(f"{source}: {error}") from None
    config, mistakes = review_descheduler_config(document, plugins)
    if not config:
        raise PumiceError(f"{source}: {mistakes[0].message}")
    return config


def review_descheduler_config(
    document: Json, plugins: Mapping[str, type[Plugin]] = DESCHEDULER_PLUGINS
) -> tuple[DeschedulerConfig | None, list[Mistake]]:
    """Either the configuration, or its mistakes."""
    mistakes, config = Mistakes(), None
    if (document.get("apiVersion"), document.get("kind")) != (API_VERSION, KIND):
        mistakes.add(("apiVersion",), f"it must have `apiVersion: {API_VERSION}` and `kind: {KIND}`")
    elif read := review(document, Document, "the configuration", (), mistakes):
        config = _config(read, plugins, mistakes)
    return None if mistakes else config, mistakes


def _only(documents: list[Any]) -> Json:
    if len(documents) != 1:
        raise ValueError("it must hold one YAML document" if documents else "it is empty")
    return convert(documents[0], dict[str, Any], "the top level")


def _config(document: Document, plugins: Mapping[str, type[Plugin]], mistakes: Mistakes) -> DeschedulerConfig:
    with mistakes.at(("profiles",)):
        _check_once([section.name for section in document.profiles], "profile")
    profiles, migrations, defragments = [], [], []
    for place, section in enumerate(document.profiles):
        found = Mistakes()
        arguments = _arguments(section, plugins, found)
        with found.at(("plugins", "evict")):
            profiles.append(_profile(section, arguments, plugins, found))
        for path, message in found:
            mistakes.add(("profiles", place, *path), f'profile "{section.name}": {message}')
        if arguments.get(MIGRATION):
            migrations.append(arguments[MIGRATION])
        if any(plugin.name == DEFRAGMENT for plugin in section.plugins.balance.enabled):
            defragments.append((arguments.get(DEFRAGMENT, {}), section.node_selector))
    if any(settings != migrations[0] for settings in migrations):
        mistakes.add(
            ("profiles",), f"profiles give {MIGRATION} different args, but there is only one: set them once"
        )
    if len(defragments) > 1:
        mistakes.add(("profiles",), f"{DEFRAGMENT} serves the whole cluster: enable it in one profile")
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


def _arguments(section: ProfileSection, plugins: Mapping[str, type[Plugin]], mistakes: Mistakes) -> Json:
    """Those of plugins that are not enabled are checked too."""
    types: dict[str, Any] = {name: plugin.arguments_type for name, plugin in plugins.items()}
    types |= {MIGRATION: MigrationSettings, DIRECT: DefaultEvictorArgs, DEFRAGMENT: dict[str, Any]}
    with mistakes.at(("pluginConfig",)):
        _check_once([entry.name for entry in section.plugin_config], "the pluginConfig of")
    arguments = {}
    for place, entry in enumerate(section.plugin_config):
        with mistakes.at(("pluginConfig", place, "name")):
            check_known(entry.name, "plugin", types)
            path, what = ("pluginConfig", place, "args"), f"the args of {entry.name}"
            given = {key: value for key, value in entry.args.items() if key != "apiVersion"}
            if (kind := given.pop("kind", None)) not in (None, f"{entry.name}Args"):
                mistakes.add((*path, "kind"), f'{what} have kind "{kind}", not "{entry.name}Args"')
            arguments[entry.name] = review(given, types[entry.name], what, path, mistakes)
    return arguments


def _profile(
    section: ProfileSection, arguments: Json, plugins: Mapping[str, type[Plugin]], mistakes: Mistakes
) -> Profile:
    points: dict[str, tuple[str, ...]] = {name: (plugin.point,) for name, plugin in plugins.items()}
    points |= {MIGRATION: ("evict", "filter"), DIRECT: ("evict", "filter"), DEFRAGMENT: ("balance",)}

    def names(point: str, *defaults: str) -> tuple[str, ...]:
        listed: PluginSet = getattr(section.plugins, point)
        enabled, disabled = [each.name for each in listed.enabled], [each.name for each in listed.disabled]
        with mistakes.at(("plugins", point, "enabled")):
            _check_once(enabled, "plugin")
        for place, name in enumerate(enabled):
            with mistakes.at(("plugins", point, "enabled", place)):
                check_known(name, "plugin", points)
                if point not in points[name]:
                    raise ValueError(f'plugin "{name}" belongs under {points[name][0]}, not under {point}')
        for place, name in enumerate(disabled):
            with mistakes.at(("plugins", point, "disabled", place)):
                if name != "*":
                    check_known(name, "plugin", points)
        return (*(name for name in defaults if not {name, "*"} & {*enabled, *disabled}), *enabled)

    evictors, filters, enabled = names("evict", MIGRATION), names("filter", MIGRATION), []
    for name in (*names("deschedule"), *names("balance")):
        if plugin := plugins.get(name):
            if name not in arguments:
                arguments[name] = review({}, plugin.arguments_type, f"the args of {name}", (), mistakes)
            enabled.append(Enabled(name, plugin, arguments[name]))
    if len(evictors) != 1:
        raise ValueError(
            f'evict needs one plugin, and has {len(evictors)}. To use {DIRECT}, disable "{MIGRATION}" there'
        )
    # Arbitration would refuse what MigrationController's filter does, and no evictor goes unfiltered.
    if not filters or evictors == (MIGRATION,):
        filters = tuple(dict.fromkeys((*filters, *evictors)))
    direct = arguments.get(DIRECT, DefaultEvictorArgs())
    return Profile(section.name, section.node_selector, tuple(enabled), evictors[0], filters, direct)


def _check_once(names: list[str], what: str) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'{what} "{twice[0]}" is listed twice')
