"""Reads the kinds that cannot be watched, such as those of the metrics API, for the coming round."""

from collections.abc import Collection
from typing import Any, cast

from pumice.api.effects import Chain, ReadAll, Result
from pumice.api.meta import Kind
from pumice.runtime.store import Change

PATIENCE = 5.0
POLL = 0.25


class Readings:
    """A component of its own, so that a read that hangs holds a round up for `PATIENCE` at most."""

    name = "descheduler/readings"
    kinds = ()

    def __init__(self) -> None:
        self._wanted: list[Kind] = []
        self._under_way: set[Kind] = set()
        self._results: dict[Kind, Result] = {}
        self._deadline: float | None = None

    def take(self, kinds: Collection[Kind], now: float) -> dict[Kind, Result] | None:
        """None means to ask again after `POLL`. An answer that comes too late serves the next round."""
        if self._deadline is None:
            self._deadline = now + PATIENCE
            self._wanted = [kind for kind in kinds if kind not in self._under_way]
            self._under_way.update(kinds)
        if now < self._deadline and not self._under_way.isdisjoint(kinds):
            return None
        results, self._results, self._deadline = self._results, {}, None
        return results

    def observe(self, change: Change[Any], now: float) -> None:
        pass

    def settle(self, result: Result, now: float) -> None:
        kind = cast(Kind, result.chain.key)
        self._under_way.discard(kind)
        self._results[kind] = result

    def step(self, now: float) -> list[Chain]:
        wanted, self._wanted = self._wanted, []
        return [Chain(self.name, kind, [ReadAll(kind)]) for kind in wanted]

    def due(self) -> float | None:
        return 0 if self._wanted else None
