"""What a scene can do: submit jobs, wait for what should follow, and tell the audience."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self, TypeVar

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.untyped import SERVICE_ACCOUNTS
from pumice.api.meta import Object
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.live.polling import poll
from pumice.local.cluster import LocalCluster
from pumice.local.demo.board import board
from pumice.local.demo.gang import Gang

_READING_TIME = 1.5

T = TypeVar("T", bound=Object)


class Stage:
    """One scene's namespace. A terminal also gets a live picture, and time to read."""

    def __init__(self, cluster: LocalCluster, client: Client, console: Console, namespace: str) -> None:
        self.client = client
        self.namespace = namespace
        self.migrations: dict[str, PodMigrationJob] = {}
        self._cluster = cluster
        self._console = console
        self._picture = Live(console=console, auto_refresh=False)
        self._gangs: list[Gang] = []
        self._began = time.monotonic()

    async def __aenter__(self) -> Self:
        await self.client.create(Namespace.api, {"metadata": {"name": self.namespace}})
        # Pods are refused until this exists, and the controller manager may take a moment.
        account = {"metadata": {"name": "default", "namespace": self.namespace}}
        await self.client.apply(SERVICE_ACCOUNTS, account)
        if self._console.is_interactive:
            self._picture.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._picture.stop()

    async def say(self, line: str) -> None:
        stamp = f"{time.monotonic() - self._began:5.1f}s  "
        self._console.print(Text.assemble((stamp, "dim"), line), soft_wrap=not self._console.is_terminal)
        if self._console.is_interactive:
            await self._look()
            await asyncio.sleep(_READING_TIME)

    async def submit(
        self, name: str, *, pods: int, gpu: int, annotations: dict[str, str] | None = None, **spec: Any
    ) -> Gang:
        """Create a Job that needs all its pods. They run until `finish`, so no scene races a clock."""
        gang = Gang(name, pods, gpu)
        await self.client.create(Job.api, gang.manifest(self.namespace, spec, annotations or {}))
        self._gangs.append(gang)
        return gang

    async def finish(self, gang: Gang) -> None:
        """Have the gang's pods exit successfully."""
        await self.steer(gang.pods, {keys.RUN_FOR: "0s"})

    async def steer(self, pods: Iterable[Pod], annotations: dict[str, str]) -> None:
        """Tell the simulated kubelet what to do with these pods."""
        patch = {"metadata": {"annotations": annotations}}
        for pod in pods:
            try:
                await self.client.patch(Pod.api, pod.name, patch, self.namespace)
            except ApiError as error:
                # The list is a moment old, and a pod may have been on its way out.
                if error.status != 404:
                    raise

    async def until(self, what: str, holds: Callable[[], bool], patience: float = 30) -> None:
        """Wait for the next turn of the story, and fail the demo if it does not come."""

        async def seen() -> bool:
            await self._look()
            return holds()

        if not await poll(seen, patience):
            raise PumiceError(f"The demo expected that {what}, but that did not happen.\n{self._facts()}")

    async def expect(self, what: str, holds: Callable[[], bool]) -> None:
        """Fail the demo unless this is so right now."""
        await self.until(what, holds, patience=0)

    async def _look(self) -> None:
        self._cluster.check()
        # First, so that the pods are no older than what a job says of them.
        self.migrations = {job.name: job for job in await self._list(PodMigrationJob)}
        nodes, jobs, groups, pods = await asyncio.gather(
            self._list(Node), self._list(Job), self._list(PodGroup), self._list(Pod)
        )
        for gang in self._gangs:
            gang.update(jobs, groups, pods)
        if self._picture.is_started:
            self._picture.update(board(nodes, self._gangs), refresh=True)

    async def _list(self, kind: type[T]) -> list[T]:
        listed = await self.client.list(kind, self.namespace)
        return [found for found in listed.objects if isinstance(found, kind)]

    def _facts(self) -> str:
        gangs = [f"{g.name}: {g.phase}, {g.running} of {g.size} running. {g.why}" for g in self._gangs]
        return "\n".join([*gangs, "Pumice's log ends:", *self._cluster.log.read_text().splitlines()[-5:]])


class Scene(Protocol):
    """A module of `scenes`."""

    TITLE: str

    async def play(self, stage: Stage) -> None: ...
