"""The scheduler's configuration as operators keep it: bare, or inside its ConfigMap."""

from pathlib import Path
from typing import Any

from pumice.api.errors import PumiceError
from pumice.api.files import BadFile, decode_text, read_file
from pumice.inputs.configmaps import embedded, is_scheduler_conf
from pumice.inputs.objects import objects_in
from pumice.scheduler.config import (
    LARGEST_FILE,
    PRESETS,
    Config,
    config_document,
    config_from,
    locate_config,
)

LARGEST_BUNDLE = 8 * LARGEST_FILE
"""Volcano's installer has the ConfigMap beside more than 1 MiB of CRDs."""


def read_scheduler_conf(path: str | Path) -> Config:
    """A file, or else the ready configuration of that name."""
    located = locate_config(Path(path))
    if not located.suffix and not located.exists():
        raise PumiceError(f'"{path}" is neither a file nor a ready configuration ({", ".join(PRESETS)})')
    return config_from(scheduler_document(read_file(located, LARGEST_BUNDLE), str(path)), str(path))


def scheduler_document(content: str | bytes, source: str) -> Any:
    """The one configuration in a file."""
    text = content if isinstance(content, str) else decode_text(content, source)
    objects = list(objects_in(text, source))
    if not any("kind" in found.document for found in objects):
        return config_document(text, source)
    confs, lines = [found for found in objects if is_scheduler_conf(found)], text.split("\n")
    for found in objects:
        for inner in embedded(found, lines) if found.document.get("kind") == "ConfigMap" else ():
            if isinstance(inner, BadFile):
                raise inner
            confs.append(inner)
    if not confs:
        raise PumiceError(f"{source} holds no ConfigMap with a scheduler configuration")
    if len(confs) > 1:
        places = ", ".join(str(conf.line) for conf in confs)
        raise PumiceError(f"{source} holds several scheduler configurations (lines {places}); keep one")
    return confs[0].document
