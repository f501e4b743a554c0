"""The two shapes that a part of the core can take."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

from pumice.api.effects import Chain, Effect, Failure, Result
from pumice.api.meta import Key, Kind
from pumice.runtime.store import Change


class Component(Protocol):
    """Objects and the time go in, chains of effects come out."""

    @property
    def name(self) -> str:
        """Unique, to route results back. Up to any slash, it is the source of the component's events."""

    @property
    def kinds(self) -> Collection[Kind]:
        """What to watch. All of it is listed before the first step."""

    def observe(self, change: Change[Any], now: float) -> None: ...

    def settle(self, result: Result, now: float) -> None: ...

    def step(self, now: float) -> list[Chain]: ...

    def due(self) -> float | None:
        """When to step again if nothing else happens. A time in the past means at once."""


class Controller(Protocol):
    """Brings one key at a time to its desired state. A `Runner` makes a component of it."""

    @property
    def name(self) -> str: ...

    @property
    def kinds(self) -> Collection[Kind]: ...

    def observe(self, change: Change[Any]) -> Iterable[Key]:
        """Name the keys that this change concerns."""

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> Sequence[Effect]:
        """Decide from the current state, which includes every earlier write for this key.

        `failure` is why the key's last chain stopped, if it did.
        """


@runtime_checkable
class HasStartupKeys(Protocol):
    """A controller with work that no change announces, such as creating an object that is missing."""

    @property
    def startup_keys(self) -> Iterable[Key]:
        """Reconciled in the first step."""
