"""Follows edits to the scheduler's configuration file."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from pumice.api.errors import PumiceError
from pumice.scheduler.config import Config, load_config

log = logging.getLogger(__name__)

_POLL_EVERY = 0.5


class ConfigFile:
    """Compares content, not times or inodes: the kubelet updates a ConfigMap by swapping a symlink."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tried = self._content()
        self.config = load_config(path)
        """The last good one."""
        self.valid = True
        """Whether `config` is what the file says now."""

    async def follow(self, apply: Callable[[Config], None]) -> None:
        content = self._tried
        while True:
            await asyncio.sleep(_POLL_EVERY)
            before, content = content, self._content()
            # Only once it has stopped changing, since half a file can be a valid configuration too.
            if content == before and content != self._tried:
                self._tried = content
                self._reload(apply)

    def _reload(self, apply: Callable[[Config], None]) -> None:
        try:
            self.config = load_config(self._path)
        except Exception as error:
            # Even a bug in reading one edit must not end the reloading of later ones.
            bug = not isinstance(error, PumiceError)
            log.error("Keeping the last good configuration: %s", error, exc_info=bug)
            self.valid = False
        else:
            apply(self.config)
            log.info("Reloaded %s", self._path)
            self.valid = True

    def _content(self) -> bytes | None:
        try:
            # A pipe, as from the shell's <(...), can be read only once.
            return self._path.read_bytes() if self._path.is_file() else None
        except OSError:
            return None
