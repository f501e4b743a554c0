"""Logs failed writes without letting an outage flood the log."""

import logging
import re
import time

from pumice.kube.errors import ApiError

log = logging.getLogger(__name__)

_QUIET_FOR = 30.0
_DENIED = re.compile(r'User "[^"]+" cannot \w+ resource "[^"]+" in API group "[^"]*"')


class Complaints:
    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, int], float] = {}

    def log(self, action: str, error: Exception, *, private: bool = False) -> None:
        """One line for each action and status in a while. Anything but an `ApiError` is a bug."""
        status = error.status if isinstance(error, ApiError) else -1
        if (now := time.monotonic()) >= self._quiet_until.get((action, status), now):
            self._quiet_until[action, status] = now + _QUIET_FOR
            why = _unquoted(error) if private and isinstance(error, ApiError) and status else error
            log.warning("Could not %s: %s", action, why, exc_info=error if status < 0 else None)


def _unquoted(error: ApiError) -> str:
    """Validation and webhooks quote the object that they refuse."""
    if error.status == 403 and (denied := _DENIED.search(error.message)):
        return denied[0]
    return f"HTTP status {error.status}. The server's message is left out, since it may quote a secret"
