"""A Lease as a lock, by the protocol of client-go, so that Pumice and Volcano exclude each other."""

import math
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime

import msgspec

from pumice.api.kubernetes.namespace import Namespace
from pumice.api.meta import Api, Json, Object, Struct, key_of
from pumice.kube.client import Client
from pumice.kube.errors import ApiError


class LeaseSpec(Struct, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0
    renew_time: str | None = None


class Lease(Object, frozen=True):
    api = Api("coordination.k8s.io/v1", "Lease", "leases")
    spec: LeaseSpec = LeaseSpec()


class Lock:
    """Each write names the version last seen, so it fails with 409 if anyone else has written since."""

    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self.key = key_of(namespace, name)
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._version = ""
        self._spec = LeaseSpec()
        self._changed_at = time.monotonic()

    @property
    def holder(self) -> str:
        return self._spec.holder_identity

    @property
    def ours(self) -> bool:
        return bool(self._version) and self.holder == self._identity

    @property
    def expires_in(self) -> float:
        """Counted from when this process saw the Lease change. The holder's clock may be wrong."""
        if not self.holder:
            return 0
        return self._changed_at + self._spec.lease_duration_seconds - time.monotonic()

    async def read(self) -> None:
        try:
            self._saw(await self._client.get(Lease.api, self._name, self._namespace))
        except ApiError as error:
            if error.status != 404:
                raise
            self._observe(None)

    async def changes(self) -> AsyncIterator[None]:
        """Keep up with the Lease until the server closes the watch. One that is absent is only read."""
        await self.read()
        yield
        if not (version := int(self._version or 0)):
            return
        async for events, _ in self._client.watch(Lease, version, self._namespace, self._name):
            for event in events:
                self._hear(event.object, event.deleted)
            yield

    async def take(self, duration: float) -> None:
        now = _now()
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": math.ceil(duration),
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": self._spec.lease_transitions + 1 if self._version else 0,
        }
        await (self._update(spec) if self._version else self._create(spec))

    async def renew(self) -> None:
        """Afterwards the Lease is either renewed or no longer `ours`."""
        await self._update_while_ours({"renewTime": _now()})

    async def release(self) -> None:
        await self._update_while_ours({"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": _now()})

    async def _update_while_ours(self, spec: Json) -> None:
        while self.ours:
            try:
                await self._update(spec)
                return
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            # The other writer may have been this process, whose reply was lost, or someone adding a label.
            await self.read()

    async def _update(self, spec: Json) -> None:
        body = {"metadata": {"resourceVersion": self._version}, "spec": spec}
        self._saw(await self._client.patch(Lease.api, self._name, body, self._namespace))

    async def _create(self, spec: Json) -> None:
        body = {"metadata": {"name": self._name, "namespace": self._namespace}, "spec": spec}
        try:
            self._saw(await self._client.create(Lease.api, body))
        except ApiError as error:
            if error.status != 404:
                raise
            await self._client.create(Namespace.api, {"metadata": {"name": self._namespace}})
            self._saw(await self._client.create(Lease.api, body))

    def _hear(self, lease: Object, deleted: bool) -> None:
        # A watch may lag behind this process's own reads and writes.
        if isinstance(lease, Lease) and int(lease.metadata.resource_version) > int(self._version or 0):
            self._observe(None if deleted else lease)

    def _saw(self, document: Json) -> None:
        self._observe(msgspec.convert(document, Lease))

    def _observe(self, lease: Lease | None) -> None:
        self._version = lease.metadata.resource_version if lease else ""
        # The holder of a deleted Lease does not know yet, so its time still has to run out.
        if lease and lease.spec != self._spec:
            self._spec, self._changed_at = lease.spec, time.monotonic()


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
