"""The scheduler's configuration as operators keep it: bare, or inside its ConfigMap."""

import re
from pathlib import Path

from pumice.api.errors import PumiceError
from pumice.api.files import decode_text, read_file
from pumice.inputs.objects import objects_in
from pumice.scheduler.config import LARGEST_FILE, PRESETS, Config, locate_config, parse_config

LARGEST_BUNDLE = 8 * LARGEST_FILE
"""Volcano's installer has the ConfigMap beside more than 1 MiB of CRDs."""


def read_scheduler_conf(path: str | Path) -> Config:
    """A file, or else the ready configuration of that name."""
    located = locate_config(Path(path))
    if not located.suffix and not located.exists():
        raise PumiceError(f'"{path}" is neither a file nor a ready configuration ({", ".join(PRESETS)})')
    source = str(path)
    text = decode_text(read_file(located, LARGEST_BUNDLE), source)
    objects = [found for found in objects_in(text, source) if "kind" in found.document]
    if not objects:
        return parse_config(text, source)
    entries = [
        (found, key, value)
        for found in objects
        if found.document["kind"] == "ConfigMap" and isinstance(data := found.document.get("data"), dict)
        for key, value in data.items()
        if isinstance(value, str) and re.search(r"\b(actions|tiers)\"?\s*:", value)
    ]
    if not entries:
        raise PumiceError(f"{source} holds no ConfigMap with a scheduler configuration")
    if len(entries) > 1:
        names = ", ".join(key for _, key, _ in entries)
        raise PumiceError(f"{source} holds several scheduler configurations ({names}); keep one")
    [(found, key, value)] = entries
    # The blank lines make a line in the block count from the top of the file.
    return parse_config("\n" * found.line_of(("data", key)) + value, source)
