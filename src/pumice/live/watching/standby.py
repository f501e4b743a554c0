"""A standby's cache. It stays outside the core, which would act again on what the leader has dealt with."""

import asyncio
from collections.abc import Iterable

from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Key, Kind, Object
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.live.backoff import backoff
from pumice.live.writing.complaints import Complaints

_WATCH_LAG = 0.25
_ONE_PAGE = 500


class Standby:
    """Takes the place of the core's inbox, and keeps the objects themselves."""

    def __init__(self) -> None:
        self._objects: dict[Kind, dict[Key, Object]] = {}
        self._versions: dict[Kind, int] = {}
        self._complaints = Complaints()
        self.watches: list[asyncio.Task[None]] = []

    def put(self, letters: Iterable[Seen | Listed]) -> None:
        for letter in letters:
            if isinstance(letter, Listed):
                self._objects[letter.kind] = {found.key: found for found in letter.objects}
                self._versions[letter.kind] = letter.version
            else:
                found = letter.object
                self._versions[letter.kind] = int(found.metadata.resource_version)
                if letter.deleted:
                    self._objects[letter.kind].pop(found.key, None)
                else:
                    self._objects[letter.kind][found.key] = found

    async def hand_over(self, client: Client) -> list[Listed]:
        """End with a list of each kind that has every write made before this call."""
        try:
            return await asyncio.gather(*(self._catch_up(client, kind) for kind in self._objects))
        finally:
            for watch in self.watches:
                watch.cancel()
            self._objects.clear()

    async def _catch_up(self, client: Client, kind: Kind) -> Listed:
        failures = 0
        while True:
            try:
                return await self._current(client, kind)
            except ApiError as error:
                # Its CRD was removed meanwhile, and its objects with it.
                if error.status == 404:
                    return Listed(kind, [], self._versions[kind])
                if not error.transient and error.status not in (401, 403, 410):
                    raise
                self._complaints.log("catch up", error)
                failures += 1
                await asyncio.sleep(error.retry_after or backoff(failures))

    async def _current(self, client: Client, kind: Kind) -> Listed:
        # A watch that has passed the server's version has missed nothing. A quiet one proves nothing.
        if len(self._objects[kind]) > _ONE_PAGE:
            latest = await client.latest_version(kind)
            await asyncio.sleep(_WATCH_LAG)
            if self._versions[kind] >= latest:
                return Listed(kind, list(self._objects[kind].values()), self._versions[kind])
        return await client.list(kind)
