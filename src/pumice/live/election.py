"""Leader election: one process at a time holds the Leases of the components that it runs."""

import asyncio
import logging
import math
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import NoReturn

from pumice.api.errors import PumiceError
from pumice.kube.client import Client, connect
from pumice.kube.errors import ApiError
from pumice.kube.kubeconfig import Context
from pumice.kube.leases import Lock
from pumice.live.backoff import backoff
from pumice.live.identity import Identity
from pumice.live.writing.complaints import Complaints

log = logging.getLogger(__name__)

NAMESPACE = "volcano-system"
LEASES = {"scheduler": "volcano", "controllers": "vc-controller-manager"}
"""Volcano's, by component. Its scheduler's does not follow --scheduler-name."""

_RELEASE_WITHIN = 3.0
# Linux's monotonic clock stands still while the machine is suspended.
_CLOCK = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


@dataclass(frozen=True, slots=True)
class Terms:
    names: tuple[str, ...] = tuple(LEASES.values())
    namespace: str = NAMESPACE
    lease_duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


class LostLease(PumiceError):
    """Another process may be leading."""


@asynccontextmanager
async def elect(context: Context, terms: Terms) -> AsyncIterator["Election"]:
    # A client of its own, so that no queue, pause or rate limit holds up a renewal.
    async with connect(context) as client:
        with closing(Identity()) as identity:
            yield Election(client, terms, identity)


class Election:
    def __init__(self, client: Client, terms: Terms, identity: Identity) -> None:
        self._terms = terms
        self._identity = identity
        # All candidates take them in one order, so of two that start together one gets them all.
        self._locks = [Lock(client, terms.namespace, name, identity.name) for name in sorted({*terms.names})]
        self._deadline = -math.inf
        self._renewed = asyncio.Event()
        self._failure: ApiError | None = None
        self._complaints = Complaints()

    @property
    def in_force(self) -> bool:
        """Whether no other process can have taken over yet."""
        return time.clock_gettime(_CLOCK) < self._deadline

    async def fence(self) -> None:
        """Await this right before each send. Past the renew deadline it waits for a renewal."""
        while not self.in_force:
            self._renewed.clear()
            await self._renewed.wait()

    async def attempt(self) -> bool:
        """Lead if the Leases are free now."""
        try:
            async with asyncio.timeout(self._terms.renew_deadline):
                return await self._take_all()
        except TimeoutError:
            self._failure = ApiError(0, "", "timed out")
        except ApiError as error:
            self._failure = error
        return False

    def report(self) -> None:
        """Log why the last attempt failed, or raise it if trying again cannot help."""
        error, self._failure = self._failure, None
        # An API server that has just restarted answers 403 until it has read the roles.
        passing = (401, 403) if any(lock.holder for lock in self._locks) else (401,)
        if error and (error.transient or error.status in passing):
            self._complaints.log("take the Lease", error)
        elif error:
            raise PumiceError(
                f"Leader election needs the namespace {self._terms.namespace}, and permission to get, "
                f"watch, create and patch leases in it: {error}. Choose another with "
                "--leader-elect-resource-namespace, or run one replica with --leader-elect=false."
            )

    async def campaign(self) -> None:
        """Return once this process leads."""
        changed = asyncio.Event()
        watches = [asyncio.create_task(self._watch(lock, changed)) for lock in self._locks]
        holders: list[str] = []
        try:
            while True:
                changed.clear()
                if not (held := self._held_by_others()):
                    if await self.attempt():
                        return
                    self.report()
                elif holders != (holders := [f"{lock.holder} holds the Lease {lock.key}" for lock in held]):
                    log.info("Standing by: %s", "; ".join(holders))
                expiry = max((lock.expires_in for lock in self._held_by_others()), default=math.inf)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(expiry + 0.001, self._terms.retry_period)):
                        await changed.wait()
        finally:
            for watch in watches:
                watch.cancel()

    async def hold(self) -> NoReturn:
        """Renew until a Lease is lost. An outage alone loses none: it only closes the fence."""
        lapsed = False
        while True:
            await asyncio.sleep(self._terms.retry_period)
            began = time.clock_gettime(_CLOCK)
            if not lapsed and (lapsed := not self.in_force):
                log.warning("Past the renew deadline: sending nothing until the Lease is renewed")
            try:
                async with asyncio.timeout(self._terms.renew_deadline / 2):
                    for lock in self._locks:
                        await lock.renew()
                        if not lock.ours:
                            self._lose(lock)
            except ApiError as error:
                self._complaints.log("renew the Lease", error)
            except TimeoutError:
                self._complaints.log("renew the Lease", ApiError(0, "", "timed out"))
            else:
                self._extend(began)
                if lapsed:
                    log.info("Renewed the Lease, which nobody else had taken")
                    lapsed = False

    async def release(self) -> None:
        """Let a standby take over at once. Call it after the last write."""
        self._deadline = -math.inf
        try:
            async with asyncio.timeout(_RELEASE_WITHIN):
                for lock in reversed(self._locks):
                    await lock.release()
        except (ApiError, TimeoutError) as error:
            log.warning("Could not release the Lease, so it has to expire: %s", str(error) or "timed out")

    def _held_by_others(self) -> list[Lock]:
        held = (lock for lock in self._locks if lock.expires_in > 0 and not lock.ours)
        return [lock for lock in held if not self._identity.has_ended(lock.holder)]

    async def _take_all(self) -> bool:
        """All or none: a candidate that sat on one Lease would keep its component from running anywhere."""
        for lock in self._locks:
            await lock.read()
        began = time.clock_gettime(_CLOCK)
        try:
            for lock in self._locks:
                if self._held_by_others():
                    break
                await lock.take(self._terms.lease_duration)
            else:
                self._extend(began)
                log.info("Leading as %s, on %s", self._identity.name, ", ".join(k.key for k in self._locks))
                return True
        except ApiError as error:
            if error.status != 409:
                await self.release()
                raise
        await self.release()
        return False

    async def _watch(self, lock: Lock, changed: asyncio.Event) -> None:
        """Only makes a takeover prompt. Without it, each expiry is checked by a read."""
        failures = 0
        while True:
            try:
                async for _ in lock.changes():
                    changed.set()
                if lock.holder:
                    failures = 0
            except ApiError as error:
                if lock.holder and error.status != 410:
                    self._complaints.log("watch the Lease", error)
            failures += 1
            await asyncio.sleep(min(backoff(failures), self._terms.retry_period))

    def _extend(self, began: float) -> None:
        # From before the request was sent: no standby can have seen the write earlier.
        self._deadline = began + self._terms.renew_deadline
        self._renewed.set()

    def _lose(self, lock: Lock) -> NoReturn:
        self._deadline = -math.inf
        taken = lock.holder not in ("", self._identity.name)
        how = f"{lock.holder} holds it now" if taken else "it was released or deleted"
        raise LostLease(f"Lost the Lease {lock.key}: {how}.")
