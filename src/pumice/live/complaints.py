"""Logs failed writes without letting an outage flood the log."""

import logging
import time

from pumice.kube.errors import ApiError

log = logging.getLogger(__name__)

_QUIET_FOR = 30.0


class Complaints:
    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, int], float] = {}

    def log(self, action: str, error: Exception) -> None:
        """One line for each action and status in a while. Anything but an `ApiError` is a bug."""
        status = error.status if isinstance(error, ApiError) else -1
        if (now := time.monotonic()) >= self._quiet_until.get((action, status), now):
            self._quiet_until[action, status] = now + _QUIET_FOR
            log.warning("Could not %s: %s", action, error, exc_info=error if status < 0 else None)
