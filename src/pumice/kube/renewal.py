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
        self._renewing = asyncio.Lock()

    async def current(self) -> Credentials:
        if time.time() >= self._credentials.renew_at:
            try:
                await self.replace(self._credentials)
            except ApiError as error:
                # A certificate and its key are two files, and may be caught between the two writes.
                log.warning("Keeping the credentials in use: %s", error)
                self._credentials = replace(self._credentials, renew_at=time.time() + _RETRY_AFTER)
        return self._credentials

    async def replace(self, stale: Credentials) -> None:
        """Load them afresh, unless another request has just done so."""
        async with self._renewing:
            if self._credentials is stale and time.monotonic() > self._renewed_at + _SHORTEST_RENEWAL:
                try:
                    self._context = self._context.reread()
                    self._credentials = await load_credentials(self._context)
                except PumiceError as error:
                    raise ApiError(401, "Unauthorized", str(error)) from None
                finally:
                    self._renewed_at = time.monotonic()
