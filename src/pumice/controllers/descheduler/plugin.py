"""What a descheduler plugin is, and what a round offers it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Protocol

from pumice.api.effects import Result, Step
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Kind
from pumice.api.quantity import Resources
from pumice.controllers.migration.settings import Section
from pumice.runtime.store import Store


class Round(Protocol):
    now: float
    store: Store
    nodes: Sequence[Node]
    """Ready, and selected by the configuration and the profile."""

    def pods_on(self, node: Node) -> Sequence[Pod]:
        """Failed ones too."""

    def request(self, pod: Pod) -> Resources: ...

    def requested(self, node: Node) -> Resources:
        """By its unfinished pods."""

    def allocatable(self, node: Node) -> Resources: ...

    def fits(self, pod: Pod, node: Node) -> bool:
        """By room, cordon, taints, selector and node affinity. Only a Reservation is sure."""

    def leaving(self, pod: Pod) -> bool:
        """It has an unfinished migration, or this round has evicted it."""

    def read(self, kind: Kind) -> Result | None:
        """What `Plugin.reads` asked for, or None if no answer came in time."""

    def evictable(self, pod: Pod) -> bool: ...

    def evict(self, pod: Pod, reason: str) -> bool:
        """False if a filter or a cap of the round refuses."""

    def write(self, step: Step) -> None:
        """Any other write. A dry run drops it."""

    def say(self, message: str) -> None:
        """Tell the operator why the plugin can do nothing. A repeat is dropped."""


class Plugin(ABC):
    """Built once, from validated arguments, so it may remember things between rounds."""

    point: ClassVar[Literal["deschedule", "balance"]]
    arguments_type: ClassVar[type[Section]]
    kinds: ClassVar[tuple[Kind, ...]] = ()
    """What it needs watched, beyond nodes and pods."""

    def __init__(self, arguments: Any) -> None:
        self.arguments = arguments

    def reads(self, store: Store, now: float) -> tuple[Kind, ...]:
        """The kinds that cannot be watched, to be read before the coming round."""
        return ()

    @abstractmethod
    def run(self, round: Round) -> None: ...
