"""The steps that a configuration can put in a cycle."""

from collections.abc import Iterable, Mapping

from pumice.scheduler.action import Action
from pumice.scheduler.actions.allocate import Allocate, Backfill
from pumice.scheduler.actions.enqueue import Enqueue
from pumice.scheduler.actions.evict import Evict, GangPreempt, GangReclaim, Preempt, Reclaim
from pumice.scheduler.actions.shuffle import Shuffle
from pumice.scheduler.protocols import Arguments

ACTIONS: dict[str, type[Action]] = {
    "enqueue": Enqueue,
    "allocate": Allocate,
    "backfill": Backfill,
    "shuffle": Shuffle,
    **{action.name: action for action in (Preempt, Reclaim, GangPreempt, GangReclaim)},
}


def build_actions(names: Iterable[str], arguments: Mapping[str, Arguments]) -> list[tuple[str, Action]]:
    """In the order in which they run."""
    # An action before enqueue would miss what that admits, and no idle cycle follows to make up for it.
    # Evictions come last, since they are for gangs that have found no room.
    ordered = sorted(names, key=lambda name: (name != "enqueue", issubclass(ACTIONS[name], Evict | Shuffle)))
    return [(name, ACTIONS[name](arguments[name])) for name in ordered]
