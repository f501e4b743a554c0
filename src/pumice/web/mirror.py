"""The objects that the page shows, kept current by watches."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.inputs import Listed, Seen
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind, Object
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, Queue, group_key
from pumice.api.volcano.topology import HyperNode
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.live.logs import hide_secrets
from pumice.live.watching.inbox import Inbox
from pumice.live.watching.informers import follow
from pumice.web.gpus import Claim, claim_of

K = TypeVar("K", bound=Object)

KINDS: tuple[Kind, ...] = (Node, HyperNode, Queue, PodGroup, Job, Pod, PodMigrationJob)
_TAKE_EVERY = 0.2
_PROBE_EVERY = 3.0
_PROBE_PATIENCE = 10.0
_RETRY_AFTER = 15.0


@dataclass(slots=True)
class Contents:
    objects: dict[Kind, dict[Key, Object]] = field(default_factory=lambda: defaultdict(dict))
    claims: dict[Key, Claim] = field(default_factory=dict)
    """Of each pod, worked out once for each change to it."""
    problems: dict[Kind, str] = field(default_factory=dict)
    """Why a kind is missing or does not change."""
    revision: int = 0

    def __getitem__(self, kind: type[K]) -> Mapping[Key, K]:
        return cast(Mapping[Key, K], self.objects[kind])

    def receive(self, news: Seen | Listed) -> None:
        self.revision += 1
        if isinstance(news, Seen):
            self._put(news.kind, news.object, news.deleted)
            return
        self.objects[news.kind] = {}
        if news.kind is Pod:
            self.claims = {}
        for found in news.objects:
            self._put(news.kind, found, deleted=False)

    def _put(self, kind: Kind, found: Object, deleted: bool) -> None:
        if deleted or not isinstance(found, kind):
            self.objects[kind].pop(found.key, None)
            if kind is Pod:
                self.claims.pop(found.key, None)
            return
        self.objects[kind][found.key] = found
        if isinstance(found, Pod):
            self.claims[found.key] = claim_of(found)

    def report(self, kind: Kind, problem: str) -> None:
        self.revision += 1
        self.problems[kind] = problem

    def problems_with(self, *kinds: Kind) -> list[str]:
        return [problem for kind in kinds if (problem := self.problems.get(kind))]

    def lacks(self, kind: Kind) -> bool:
        return bool(self.problems.get(kind)) and not self.objects[kind]

    def copy(self) -> "Contents":
        """For another thread to read."""
        objects = defaultdict(dict, {kind: dict(found) for kind, found in self.objects.items()})
        return Contents(objects, dict(self.claims), dict(self.problems), self.revision)

    def queue_of(self, pod: Pod) -> str:
        """Empty for a pod in no queue, such as another scheduler's."""
        if group := self[PodGroup].get(group_key(pod) or ""):
            return group.spec.queue or keys.DEFAULT_QUEUE
        return pod.annotations.get(keys.QUEUE_NAME, "")


class Mirror:
    def __init__(self, client: Client) -> None:
        self.contents = Contents(problems={kind: f"Reading {kind.api.resource} …" for kind in KINDS})
        self.outage = ""
        """Why the API server cannot be reached."""
        self._client = client
        self._inbox = Inbox()

    async def run(self) -> None:
        await asyncio.gather(self._take(), self._probe(), *map(self._keep, KINDS))

    async def _take(self) -> None:
        while True:
            for news in self._inbox.take(0) or ():
                assert isinstance(news, Seen | Listed)
                self.contents.receive(news)
            await asyncio.sleep(_TAKE_EVERY)

    async def _probe(self) -> None:
        """Watches retry in silence, and a quiet cluster looks the same as a lost one."""
        while True:
            try:
                await asyncio.wait_for(self._client.serves(Node.api), _PROBE_PATIENCE)
                self.outage = ""
            except TimeoutError:
                self.outage = f"no answer in {_PROBE_PATIENCE:g} s"
            except PumiceError as error:
                self.outage = hide_secrets(str(error))
            await asyncio.sleep(_PROBE_EVERY)

    async def _keep(self, kind: Kind) -> None:
        """A permission or a CRD that comes later is picked up."""
        while True:
            try:
                listed = await self._client.list(kind)
                self.contents.receive(listed)
                self.contents.report(kind, "")
                await follow(self._client, kind, listed.version, self._inbox.put)
            except PumiceError as error:
                self.contents.report(kind, _explained(kind, error))
            await asyncio.sleep(_RETRY_AFTER)


def _explained(kind: Kind, error: PumiceError) -> str:
    resource = kind.api.resource
    if not isinstance(error, ApiError):
        return f"You may not watch {resource}, so they are read every {_RETRY_AFTER:g} s."
    if error.status == 403:
        return f"You may not list {resource} across the cluster."
    if error.status == 404:
        return "" if kind.api.optional else f"The cluster does not serve {resource}. Run `pumice install`."
    return hide_secrets(f"Cannot list {resource}: {error}")
