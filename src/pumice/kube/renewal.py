"""Keeps credentials current while tokens, client certificates and the CA bundle rotate."""

import asyncio
import logging
import math
import time
from dataclasses import replace

from pumice.api.errors import PumiceError
from pumice.kube.credentials import Credentials, load_credentials
from pumice.kube.errors import ApiError
from pumice.kube.kubeconfig import Context

log = logging.getLogger(__name__)

_SHORTEST_RENEWAL = 1.0
_RETRY_AFTER = 10.0


class Renewal:
    def __init__(self, context: Context, credentials: Credentials) -> None:
        self._context = context
        self._credentials = credentials
        self._renewed_at = -math.inf
        self._renewing: asyncio.Task[PumiceError | None] | None = None

    async def current(self) -> Credentials:
        if time.time() >= self._credentials.renew_at:
            try:
                await self.replace(self._credentials)
            except ApiError as error:
                # A certificate and its key are two files, and may be caught between the two writes.
                if time.time() >= self._credentials.renew_at:  # One line, however many requests waited.
                    log.warning("Keeping the credentials in use: %s", error)
                    self._credentials = replace(self._credentials, renew_at=time.time() + _RETRY_AFTER)
        return self._credentials

    async def replace(self, stale: Credentials) -> None:
        """Load them afresh, unless another request has just done so."""
        if not self._renewing:
            if self._credentials is not stale or time.monotonic() <= self._renewed_at + _SHORTEST_RENEWAL:
                return
            self._renewing = asyncio.create_task(self._load())
        # A plugin may take longer than a Lease's renewal waits, and would never finish if that ended it.
        if error := await asyncio.shield(self._renewing):
            raise ApiError(401, "Unauthorized", str(error))

    async def _load(self) -> PumiceError | None:
        try:
            self._context = self._context.reread()
            self._credentials = await load_credentials(self._context)
        except PumiceError as error:
            return error
        finally:
            self._renewing, self._renewed_at = None, time.monotonic()
        return None
