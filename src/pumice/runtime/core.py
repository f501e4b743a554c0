"""Everything that decides, behind the three calls that a driver makes."""

import logging
from collections.abc import Callable, Sequence

from pumice.api.effects import Chain, Result
from pumice.api.inputs import Input, Seen
from pumice.api.meta import Kind, Unreadable
from pumice.runtime.component import Component
from pumice.runtime.problems import UnreadableObjects
from pumice.runtime.runner import Runner
from pumice.runtime.store import Store
from pumice.runtime.timers import earliest

log = logging.getLogger(__name__)


class Core:
    """A driver lists all `kinds` before the first step, and steps after each batch of inputs."""

    def __init__(self, store: Store, components: Sequence[Component]) -> None:
        self.store = store
        self.on_result: Callable[[Result, float], None] = lambda result, now: None
        self._problems = UnreadableObjects(store, (component.name for component in components))
        self._unreadable = Runner(self._problems, store)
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
            try:
                self.on_result(news, now)
            except Exception:
                log.exception("Could not count or log a result of %s", news.chain.component)
            self.components[news.chain.component].settle(news, now)
            return
        watchers = self._watchers[news.kind]
        for change in self.store.apply(news):
            for component in watchers:
                try:
                    component.observe(change, now)
                except Exception as error:
                    # A restart would only meet the same object again.
                    key = change.latest.key
                    log.exception("%s could not take in %s %s", component.name, news.kind.api.kind, key)
                    self._unreadable.touch(self._problems.tripped(change, component.name, error))
        for found in (news.object,) if isinstance(news, Seen) else news.objects:
            if isinstance(found, Unreadable):
                self._unreadable.touch(UnreadableObjects.key(news.kind, found.key))

    def step(self, now: float) -> list[Chain]:
        return [chain for component in self.components.values() for chain in component.step(now)]

    def due(self) -> float | None:
        """When to step again if no input comes. A time in the past means at once."""
        return earliest(*[component.due() for component in self.components.values()])
