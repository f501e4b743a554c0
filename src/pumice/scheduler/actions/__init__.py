"""The steps that a configuration can put in a cycle."""

from pumice.scheduler.actions.allocate import Allocate, Backfill
from pumice.scheduler.actions.enqueue import Enqueue
from pumice.scheduler.cycle import Action

ACTIONS: dict[str, type[Action]] = {"enqueue": Enqueue, "allocate": Allocate, "backfill": Backfill}

UNSUPPORTED_ACTIONS = frozenset({"preempt", "reclaim", "gangpreempt", "gangreclaim", "shuffle"})
