"""Everything that decides, behind the three calls that a driver makes."""

from collections.abc import Sequence

from pumice.api.effects import Chain, Result
from pumice.api.inputs import Input, Seen
from pumice.api.meta import Kind, Unreadable
from pumice.runtime.component import Component
from pumice.runtime.problems import UnreadableObjects
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.runtime.timers import earliest


class Core:
    """A driver lists all `kinds` before the first step, and steps after each batch of inputs."""

    def __init__(self, store: Store, components: Sequence[Component]) -> None:
        self.store = store
        self._unreadable = Runner(UnreadableObjects(store), store)
        self.components = {component.name: component for component in (*components, self._unreadable)}
        self._watchers: dict[Kind, list[Component]] = {}
        for component in components:
            for kind in component.kinds:
                self._watchers.setdefault(kind, [self._unreadable]).append(component)

    @property
    def kinds(self) -> list[Kind]:
        return list(self._watchers)

    def receive(self, news: Input, now: float) -> None:
        if isinstance(news, Result):
            self.components[news.chain.component].settle(news, now)
            return
        watchers = self._watchers[news.kind]
        for change in self.store.apply(news):
            for component in watchers:
                component.observe(change, now)
        for found in (news.object,) if isinstance(news, Seen) else news.objects:
            if isinstance(found, Unreadable):
                self._unreadable.touch(UnreadableObjects.key(news.kind, found.key))

    def step(self, now: float) -> list[Chain]:
        return [chain for component in self.components.values() for chain in component.step(now)]

    def due(self) -> float | None:
        """When to step again if no input comes. A time in the past means at once."""
        return earliest(*(component.due() for component in self.components.values()))
