"""The `networkTopologyDiscovery` section of Volcano's controller configuration."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.names import is_label_key
from pumice.api.meta import Struct
from pumice.api.volcano.topology import DISCOVERY_FILE

_LONGEST_TYPE = 20
_UNFIT_FOR_A_NAME = re.compile(r"[^a-z0-9.]|(?<![a-z0-9])\.|\.(?![a-z0-9])")


class _Level(Struct, frozen=True, forbid_unknown_fields=True):
    node_label: str


class _LabelConfig(Struct, frozen=True, forbid_unknown_fields=True):
    network_topology_types: dict[str, tuple[_Level, ...]]


class _Source(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    enabled: bool = False
    interval: Any = None
    credentials: Any = None
    config: Any = None


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    network_topology_discovery: tuple[_Source, ...] | None = None


@dataclass(slots=True)
class Settings:
    types: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The label keys of each tree, from tier 1 up, by the start of its HyperNodes' names."""
    skipped: list[str] = field(default_factory=list)
    """The starts of the names of HyperNodes that must be left as they are."""
    problems: list[str] = field(default_factory=list)


def parse_settings(text: str) -> Settings:
    """A bad source or type is noted and skipped. A file that cannot be understood raises `PumiceError`."""
    documents = parse_documents(text, DISCOVERY_FILE) or [{}]
    if len(documents) > 1:
        raise PumiceError(f"{DISCOVERY_FILE} must hold one YAML document, not {len(documents)}")
    settings = Settings()
    try:
        for source in msgspec.convert(documents[0], _File, strict=False).network_topology_discovery or ():
            if source.enabled and source.source != "label":
                settings.problems.append(f"the source {source.source!r} is not supported: only 'label' is")
            elif source.enabled:
                types = msgspec.convert(source.config or {}, _LabelConfig).network_topology_types
                for name, levels in types.items():
                    _add(settings, name, [level.node_label for level in levels])
    except msgspec.ValidationError as error:
        raise PumiceError(f"{DISCOVERY_FILE}: {error}".replace("`$.", "`")) from None
    return settings


def _add(settings: Settings, name: str, labels: list[str]) -> None:
    stem = f"hypernode-{_UNFIT_FOR_A_NAME.sub('-', name.lower())}-tier"
    if len(name) > _LONGEST_TYPE:
        problem = f"its name is longer than {_LONGEST_TYPE} characters"
    elif len(labels) < 2:
        problem = "it needs at least one nodeLabel before the last, which stands for the node itself"
    elif len(set(labels)) < len(labels):
        problem = "it lists a nodeLabel twice"
    elif bad := [label for label in labels if not is_label_key(label)]:
        problem = f"{bad[0][:80]!r} is no label key"
    elif stem in settings.types:
        problem = "its HyperNodes would be named like those of an earlier type"
    else:
        settings.types[stem] = tuple(reversed(labels[:-1]))
        return
    settings.problems.append(f"the type {name[:80]!r} is skipped: {problem}")
    if stem not in settings.types:
        settings.skipped.append(stem)
