"""A token bucket, as behind client-go's QPS and burst."""

import asyncio
import time


class RateLimit:
    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._counted_at = time.monotonic()

    async def wait(self) -> None:
        now = time.monotonic()
        # A debt keeps those who wait in order.
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._per_second) - 1
        self._counted_at = now
        if self._tokens < 0:
            await asyncio.sleep(-self._tokens / self._per_second)
