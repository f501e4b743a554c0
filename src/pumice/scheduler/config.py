"""Volcano's scheduler configuration file. Whatever is unknown or ill-typed is an error that names it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pumice.api.documents import parse_documents, read_file
from pumice.api.errors import PumiceError, hint
from pumice.scheduler.actions import ACTIONS, UNSUPPORTED_ACTIONS
from pumice.scheduler.plugins import PLUGINS, UNSUPPORTED_PLUGINS
from pumice.scheduler.plugins.hierarchical_drf import HierarchicalDrf
from pumice.scheduler.protocols import Arguments
from pumice.scheduler.site.discovery import Installed, SitePlugin, installed_plugins
from pumice.scheduler.tiers import SWITCHES, PluginConfig

T = TypeVar("T")

LARGEST_FILE = 2**20
PRESETS = {path.stem: path for path in Path(__file__).with_name("presets").glob("*.yaml")}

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


def parse_config(text: str | bytes, source: str = "the scheduler configuration") -> Config:
    documents = parse_documents(text, source)
    try:
        if len(documents) != 1:
            raise ValueError("it must hold one YAML document" if documents else "it is empty")
        return _config(documents[0])
    except ValueError as error:
        raise PumiceError(f"{source}: {error}") from None


def _config(document: Any) -> Config:
    top = _mapping(document, "the top level", ("actions", "tiers", "configurations"))
    actions = _convert(top.get("actions") or "", str, "actions")
    names = tuple(name.strip() for name in actions.split(",") if name.strip())
    if not names:
        raise ValueError("it names no actions; start with `actions: enqueue, allocate, backfill`")
    arguments = {name: _action(name, None) for name in names}
    for entry in _convert(top.get("configurations") or [], list, "configurations"):
        entry = _mapping(entry, "configurations", ("name", "arguments"))
        name = _convert(entry.get("name"), str, "the name in configurations")
        arguments[name] = _action(name, entry.get("arguments"))
    installed = installed_plugins()
    tiers = tuple(_tier(tier, installed) for tier in _convert(top.get("tiers") or [], list, "tiers"))
    listed = [plugin.name for tier in tiers for plugin in tier]
    if twice := [name for name in listed if listed.count(name) > 1]:
        raise ValueError(f'plugin "{twice[0]}" is listed twice')
    if "capacity" in listed and "proportion" in listed:
        raise ValueError('plugins "capacity" and "proportion" both share out the cluster; keep one of them')
    return Config(names, arguments, tiers, top)


def _action(name: str, arguments: Any) -> Arguments:
    _check_known(name, "action", ACTIONS, UNSUPPORTED_ACTIONS)
    return _arguments(arguments, ACTIONS[name].arguments_type, f'action "{name}"')


def _tier(tier: Any, installed: Installed) -> tuple[PluginConfig, ...]:
    plugins = _mapping(tier, "a tier", ("plugins",)).get("plugins") or []
    configs = tuple(_plugin(plugin, installed) for plugin in _convert(plugins, list, "a tier's plugins"))
    if {HierarchicalDrf, PLUGINS["proportion"]} <= {config.type for config in configs}:
        raise ValueError('"drf" with enableHierarchy and "proportion" cannot share a tier; remove one')
    return configs


def _plugin(entry: Any, installed: Installed) -> PluginConfig:
    name = _convert(_convert(entry, dict, "a plugin").get("name"), str, "a plugin's name")
    if name not in installed:
        _check_known(name, "plugin", PLUGINS | installed, UNSUPPORTED_PLUGINS)
    where = f'plugin "{name}"'
    entry = _mapping(entry, where, ("name", "arguments", *SWITCHES))
    switches = {
        switch: default
        if entry.get(switch) is None
        else _convert(entry[switch], bool, f"{switch} of {where}")
        for switch, default in SWITCHES.items()
    }
    if switches["enableHierarchy"] and name not in ("capacity", "drf"):
        raise ValueError(f"enableHierarchy of {where} is not supported")
    if name in installed:
        site = SitePlugin(name, installed[name], built_in=name in PLUGINS or name in UNSUPPORTED_PLUGINS)
        arguments = _arguments(entry.get("arguments"), site.arguments_type, where)
        return PluginConfig(name, site.construct(arguments), arguments, switches)
    plugin = HierarchicalDrf if name == "drf" and switches["enableHierarchy"] else PLUGINS[name]
    return PluginConfig(
        name, plugin, _arguments(entry.get("arguments"), plugin.arguments_type, where), switches
    )


def _arguments(given: Any, type: type[Arguments], where: str) -> Arguments:
    fields = {each.encode_name: each for each in msgspec.structs.fields(type)}
    values: dict[str, Any] = {}
    for key, value in _convert(given or {}, dict[str, Any], f"the arguments of {where}").items():
        what = f"argument {key} of {where}"
        wildcard = next((name for name in fields if name.endswith("*") and key.startswith(name[:-1])), None)
        if wildcard:
            entry = _convert({key[len(wildcard) - 1 :]: value}, fields[wildcard].type, what)
            values.setdefault(fields[wildcard].name, {}).update(entry)
        elif key in fields:
            values[fields[key].name] = _convert(value, fields[key].type, what)
        else:
            raise ValueError(f'{where} has no argument "{key}"{hint(key, fields)}')
    try:
        return type(**values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{where}: {error}") from None


def _mapping(value: Any, where: str, known: tuple[str, ...]) -> dict[str, Any]:
    mapping = _convert(value, dict[str, Any], where)
    for key in mapping:
        if key not in known:
            raise ValueError(f'unknown key "{key}" in {where}{hint(key, known)}')
    return mapping


def _convert(value: Any, type: type[T], what: str) -> T:
    try:
        # Not strict, so that quoted numbers and booleans mean what they say.
        return msgspec.convert(value, type, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{what}: {error}") from None


def _check_known(name: str, what: str, known: Mapping[str, Any], unsupported: frozenset[str]) -> None:
    if name in unsupported:
        raise ValueError(f'{what} "{name}" is not supported by Pumice')
    if name not in known:
        raise ValueError(f'unknown {what} "{name}"{hint(name, known) or "; there are " + ", ".join(known)}')
