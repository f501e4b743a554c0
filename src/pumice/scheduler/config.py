"""Volcano's scheduler configuration file. Whatever is unknown or ill-typed is an error that names it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError, check_known, hint
from pumice.api.files import read_file
from pumice.api.mistakes import FieldPath, Mistake, Mistakes
from pumice.scheduler.actions import ACTIONS
from pumice.scheduler.load.settings import MetricsSettings, metrics_settings
from pumice.scheduler.plugins import PLUGINS
from pumice.scheduler.plugins.extender.plugin import Extender
from pumice.scheduler.plugins.hierarchical_drf import HierarchicalDrf
from pumice.scheduler.protocols import Arguments
from pumice.scheduler.site.discovery import SitePlugin, installed_plugins
from pumice.scheduler.tiers import SWITCHES, PluginConfig

T = TypeVar("T")

LARGEST_FILE = 2**20
PRESETS = {path.stem: path for path in Path(__file__).with_name("presets").glob("*.yaml")}
_SHARERS = {"capacity", "proportion"}

DEFAULT = """\
actions: enqueue, allocate, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
  - plugins:
      - name: overcommit
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: proportion
      - name: nodeorder
      - name: binpack
"""


@dataclass(frozen=True, slots=True)
class Config:
    actions: tuple[str, ...]
    action_arguments: Mapping[str, Arguments]
    tiers: tuple[tuple[PluginConfig, ...], ...]
    document: Mapping[str, Any] = field(compare=False, repr=False)
    """The file as it was parsed, credentials and all."""
    metrics: MetricsSettings = field(default_factory=MetricsSettings)


def without_extender(config: Config) -> Config:
    """Any verb may have side effects: the protocol does not say which do."""
    tiers = tuple(tuple(plugin for plugin in tier if plugin.type is not Extender) for tier in config.tiers)
    return replace(config, tiers=tiers)


def default_config() -> Config:
    return parse_config(DEFAULT)


def preset(name: str) -> Config:
    if name not in PRESETS:
        raise PumiceError(f'there is no ready configuration "{name}"; there is {", ".join(PRESETS)}')
    return load_config(PRESETS[name])


def locate_config(path: Path) -> Path:
    """What `--scheduler-conf` means: a file, or else the ready configuration of that name."""
    return path if path.is_file() else PRESETS.get(str(path), path)


def load_config(path: Path) -> Config:
    return parse_config(read_file(path, LARGEST_FILE), str(path))


def config_document(text: str | bytes, source: str) -> Any:
    documents = parse_documents(text, source)
    if len(documents) != 1:
        raise PumiceError(f"{source}: {'it must hold one YAML document' if documents else 'it is empty'}")
    return documents[0]


def parse_config(text: str | bytes, source: str = "the scheduler configuration") -> Config:
    return config_from(config_document(text, source), source)


def config_from(document: Any, source: str) -> Config:
    config, mistakes = review_config(document)
    if mistakes:
        raise PumiceError(f"{source}: {mistakes[0].message}")
    return config


def review_config(document: Any) -> tuple[Config, list[Mistake]]:
    """Every mistake, and the configuration that is left without the parts at fault."""
    reader = _Reader()
    return reader.config(document), reader.mistakes


class _Reader:
    def __init__(self) -> None:
        self.mistakes = Mistakes()
        self._installed = installed_plugins()
        self._listed: set[str] = set()

    def config(self, document: Any) -> Config:
        top: dict[str, Any] = {}
        names: list[str] = []
        with self.mistakes.at(()):
            top = self._mapping(
                (), document, "the top level", ("actions", "tiers", "configurations", "metrics")
            )
            with self.mistakes.at(("actions",)):
                actions = _convert(top.get("actions") or "", str, "actions")
                if not (names := [name.strip() for name in actions.split(",") if name.strip()]):
                    raise ValueError("it names no actions; start with `actions: enqueue, allocate, backfill`")
        arguments: dict[str, Arguments] = {}
        for name in dict.fromkeys(names):
            with self.mistakes.at(("actions",)):
                check_known(name, "action", ACTIONS)
                arguments[name] = ACTIONS[name].arguments_type()
        known = tuple(name for name in names if name in arguments)
        for path, entry in self._items(("configurations",), top.get("configurations"), "configurations"):
            with self.mistakes.at((*path, "name")):
                entry = self._mapping(path, entry, "configurations", ("name", "arguments"))
                name = _convert(entry.get("name"), str, "the name in configurations")
                check_known(name, "action", ACTIONS)
                given = self._arguments(path, entry, ACTIONS[name].arguments_type, f'action "{name}"')
                if given is not None:
                    arguments[name] = given
        tiers = [self._tier(*item) for item in self._items(("tiers",), top.get("tiers"), "tiers")]
        return Config(known, arguments, tuple(tiers), top, self._metrics(top.get("metrics")))

    def _metrics(self, block: Any) -> MetricsSettings:
        with self.mistakes.at(("metrics",)):
            try:
                return metrics_settings(msgspec.convert(block or {}, dict[str, Any]))
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"metrics: {error}") from None
        return MetricsSettings()

    def _tier(self, path: FieldPath, tier: Any) -> tuple[PluginConfig, ...]:
        plugins, configs = None, []
        with self.mistakes.at(path):
            plugins = self._mapping(path, tier, "a tier", ("plugins",)).get("plugins")
        for place, entry in self._items((*path, "plugins"), plugins, "a tier's plugins"):
            with self.mistakes.at((*place, "name")):
                if config := self._plugin(place, entry):
                    configs.append(config)
        if {HierarchicalDrf, PLUGINS["proportion"]} <= {config.type for config in configs}:
            self.mistakes.add(
                path, '"drf" with enableHierarchy and "proportion" cannot share a tier; remove one'
            )
        return tuple(configs)

    def _plugin(self, path: FieldPath, entry: Any) -> PluginConfig | None:
        name = _convert(entry, dict, "a plugin").get("name")
        where = f'plugin "{name}"' if isinstance(name, str) else "a plugin"
        entry = self._mapping(path, entry, where, ("name", "arguments", *SWITCHES))
        name = _convert(name, str, "a plugin's name")
        switches = self._switches(path, entry, name)
        if name not in self._installed:
            check_known(name, "plugin", PLUGINS | self._installed)
        self._list((*path, "name"), name)
        if name in self._installed:
            site = SitePlugin(name, self._installed[name], name in PLUGINS)
            before = len(self.mistakes)
            arguments = self._arguments(path, entry, site.arguments_type, where)
            if arguments is None or len(self.mistakes) > before:
                return None
            return PluginConfig(name, site.construct(arguments), arguments, switches)
        plugin = HierarchicalDrf if name == "drf" and switches["enableHierarchy"] else PLUGINS[name]
        arguments = self._arguments(path, entry, plugin.arguments_type, where)
        return None if arguments is None else PluginConfig(name, plugin, arguments, switches)

    def _list(self, path: FieldPath, name: str) -> None:
        if name in self._listed:
            self.mistakes.add(path, f'plugin "{name}" is listed twice')
        elif name in _SHARERS and self._listed & _SHARERS:
            self.mistakes.add(
                path, 'plugins "capacity" and "proportion" both share out the cluster; keep one of them'
            )
        self._listed.add(name)

    def _switches(self, path: FieldPath, entry: dict[str, Any], name: str) -> dict[str, bool]:
        switches = dict(SWITCHES)
        for switch, value in entry.items():
            if switch in SWITCHES and value is not None:
                with self.mistakes.at((*path, switch)):
                    switches[switch] = _convert(value, bool, f'{switch} of plugin "{name}"')
        return switches

    def _arguments(
        self, path: FieldPath, entry: dict[str, Any], type: type[Arguments], where: str
    ) -> Arguments | None:
        path = (*path, "arguments")
        fields = {each.encode_name: each for each in msgspec.structs.fields(type)}
        given, values, before = {}, dict[str, Any](), len(self.mistakes)
        with self.mistakes.at(path):
            given = _convert(entry.get("arguments") or {}, dict[str, Any], f"the arguments of {where}")
        for key, value in given.items():
            what = f"argument {key} of {where}"
            wildcard = next((name for name in fields if name[-1] == "*" and key.startswith(name[:-1])), None)
            with self.mistakes.at((*path, key)):
                if wildcard:
                    part = _convert({key[len(wildcard) - 1 :]: value}, fields[wildcard].type, what)
                    values.setdefault(fields[wildcard].name, {}).update(part)
                elif key in fields:
                    values[fields[key].name] = _convert(value, fields[key].type, what)
                else:
                    raise ValueError(f'{where} has no argument "{key}"{hint(key, fields)}')
        try:
            return type(**values)
        except (ValueError, TypeError) as error:
            # An argument that seems to be missing may be the one that was just refused.
            if len(self.mistakes) == before:
                self.mistakes.add(path, f"{where}: {error}")
            return None

    def _items(self, path: FieldPath, value: Any, what: str) -> list[tuple[FieldPath, Any]]:
        with self.mistakes.at(path):
            return [((*path, place), item) for place, item in enumerate(_convert(value or [], list, what))]
        return []

    def _mapping(self, path: FieldPath, value: Any, where: str, known: tuple[str, ...]) -> dict[str, Any]:
        mapping = _convert(value, dict[str, Any], where)
        for key in mapping:
            if key not in known:
                self.mistakes.add((*path, key), f'unknown key "{key}" in {where}{hint(key, known)}')
        return mapping


def _convert(value: Any, type: type[T], what: str) -> T:
    try:
        # Not strict, so that quoted numbers and booleans mean what they say.
        return msgspec.convert(value, type, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{what}: {error}") from None
