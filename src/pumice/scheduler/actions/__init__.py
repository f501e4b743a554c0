"""The steps that a configuration can put in a cycle."""

from pumice.scheduler.actions.allocate import Allocate, Backfill
from pumice.scheduler.actions.enqueue import Enqueue
from pumice.scheduler.actions.evict import GangPreempt, GangReclaim, Preempt, Reclaim
from pumice.scheduler.actions.shuffle import Shuffle
from pumice.scheduler.cycle import Action

ACTIONS: dict[str, type[Action]] = {
    "enqueue": Enqueue,
    "allocate": Allocate,
    "backfill": Backfill,
    "shuffle": Shuffle,
    **{action.name: action for action in (Preempt, Reclaim, GangPreempt, GangReclaim)},
}
