"""The name under which a process holds a Lease, and proof that an earlier holder has ended.

A process keeps an abstract socket of its own name, which the kernel frees when it ends, but not while it is
frozen. Such names are shared by a network namespace, and a pod keeps that when its container restarts.
"""

import hashlib
import secrets
import socket
import sys
from contextlib import suppress
from pathlib import Path

PREFIX = "pumice_"


class Identity:
    def __init__(self) -> None:
        self._neighbours = f"{PREFIX}{socket.gethostname()}_{_place()}-"
        token = secrets.token_hex(8)
        self.name = self._neighbours + token
        self._alive = _claim(token) if sys.platform == "linux" else None

    def has_ended(self, holder: str) -> bool:
        """False where there is no telling, as for a process on another machine."""
        if holder.startswith(self._neighbours):
            with suppress(OSError), _claim(holder.removeprefix(self._neighbours)):
                return True
        return False

    def close(self) -> None:
        if self._alive:
            self._alive.close()


def _place() -> str:
    """The same for two processes only if they share a running kernel and a network namespace."""
    try:
        where = (
            Path("/proc/sys/kernel/random/boot_id").read_text() + Path("/proc/self/ns/net").readlink().name
        )
    except OSError:
        return secrets.token_hex(8)
    return hashlib.sha256(where.encode()).hexdigest()[:16]


def _claim(token: str) -> socket.socket:
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0{PREFIX}{token}")
    except OSError:
        claim.close()
        raise
    return claim
