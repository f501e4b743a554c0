"""The controllers: they turn Jobs and other workloads into PodGroups and pods, and tend the queues."""

from collections.abc import Sequence

from pumice.controllers.budgets import BudgetWarnings
from pumice.controllers.commands import StrayCommands
from pumice.controllers.cooldown import CooldownWarnings
from pumice.controllers.hypernode.status import HyperNodeStatuses
from pumice.controllers.job.controller import JobController
from pumice.controllers.migration.arbiter import Arbiter
from pumice.controllers.migration.controller import MigrationController
from pumice.controllers.migration.settings import MigrationSettings
from pumice.controllers.podgroup import PodGroupController
from pumice.controllers.queue.controller import QueueController
from pumice.runtime.component import Controller
from pumice.runtime.store import Store


def controllers(
    store: Store,
    scheduler_names: Sequence[str],
    migration: MigrationSettings,
    *,
    inherit_owner_annotations: bool = True,
) -> list[Controller]:
    """A Job that names no scheduler gets the first of `scheduler_names`."""
    return [
        QueueController(store),
        JobController(store, scheduler_names[0]),
        PodGroupController(store, scheduler_names, inherit_owner_annotations),
        StrayCommands(store),
        Arbiter(store, migration),
        MigrationController(store, migration, scheduler_names),
        BudgetWarnings(store, scheduler_names),
        CooldownWarnings(store, scheduler_names),
        HyperNodeStatuses(store),
    ]
