"""Reads, before a round, the kinds that cannot be watched."""

from collections.abc import Iterable

from pumice.api.effects import Chain, ReadAll, Result
from pumice.api.meta import Kind

_PATIENCE = 15.0


class Readings:
    """A kind is not asked for again while a read of it is under way."""

    def __init__(self, component: str) -> None:
        self.results: dict[Kind, Result] = {}
        self.deadline: float | None = None
        """Set from the asking until the round."""
        self._component = component
        self._unsent: list[Chain] = []
        self._awaited: dict[Chain, Kind] = {}

    def ask(self, kinds: Iterable[Kind], now: float) -> None:
        self.results, self.deadline = {}, now + _PATIENCE
        for kind in kinds:
            if kind not in self._awaited.values():
                chain = Chain(self._component, kind, [ReadAll(kind)])
                self._awaited[chain] = kind
                self._unsent.append(chain)

    def awaited_until(self, now: float) -> float | None:
        """None once the round need wait no longer."""
        return self.deadline if self._awaited and self.deadline and now < self.deadline else None

    def take(self) -> dict[Kind, Result]:
        results, self.results, self.deadline = self.results, {}, None
        return results

    def chains(self) -> list[Chain]:
        chains, self._unsent = self._unsent, []
        return chains

    def settle(self, result: Result) -> bool:
        """False if the result is not of a read."""
        if kind := self._awaited.pop(result.chain, None):
            self.results[kind] = result
        return kind is not None
