"""The controllers: they turn Jobs and other workloads into PodGroups and pods, and tend the queues."""

from collections.abc import Collection, Sequence
from datetime import UTC, tzinfo

from pumice.api import keys
from pumice.controllers.budgets import BudgetWarnings
from pumice.controllers.commands import StrayCommands
from pumice.controllers.coscheduling.controller import CoschedulingController
from pumice.controllers.cronjob.controller import CronJobController
from pumice.controllers.hypernode.status import HyperNodeStatuses
from pumice.controllers.job.controller import JobController
from pumice.controllers.jobflow.controller import JobFlowController
from pumice.controllers.jobflow.templates import JobTemplateController
from pumice.controllers.migration.arbiter import Arbiter
from pumice.controllers.migration.controller import MigrationController
from pumice.controllers.migration.settings import MigrationSettings
from pumice.controllers.podgroup import PodGroupController
from pumice.controllers.queue.controller import QueueController
from pumice.controllers.setting_warnings import SettingWarnings
from pumice.runtime.component import Controller
from pumice.runtime.store import Store

# Whoever runs a controller elsewhere also gets the Commands, so none may be dismissed here as stray.
_BY_VOLCANOS_NAME = {
    "job-controller": (JobController.name, StrayCommands.name),
    "queue-controller": (QueueController.name, StrayCommands.name),
    "pg-controller": (PodGroupController.name, CoschedulingController.name),
    "cronjob-controller": (CronJobController.name,),
    "jobflow-controller": (JobFlowController.name,),
    "jobtemplate-controller": (JobTemplateController.name,),
    "hyperNode-controller": (HyperNodeStatuses.name,),
}


def controllers(
    store: Store,
    scheduler_names: Sequence[str],
    migration: MigrationSettings,
    *,
    inherit_owner_annotations: bool = True,
    default_queue: str = keys.DEFAULT_QUEUE,
    time_zone: tzinfo = UTC,
    without: Collection[str] = (),
) -> list[Controller]:
    """A Job that names no scheduler gets the first of `scheduler_names`."""
    every: list[Controller] = [
        QueueController(store, default_queue),
        JobController(store, scheduler_names[0]),
        PodGroupController(store, scheduler_names, inherit_owner_annotations),
        CoschedulingController(store, scheduler_names),
        StrayCommands(store),
        Arbiter(store, migration),
        MigrationController(store, migration, scheduler_names),
        BudgetWarnings(store, scheduler_names),
        SettingWarnings(store, scheduler_names),
        HyperNodeStatuses(store),
        CronJobController(store, time_zone),
        JobFlowController(store),
        JobTemplateController(store),
    ]
    off = {ours for name in without for ours in _BY_VOLCANOS_NAME.get(name, ())}
    return [controller for controller in every if controller.name not in off]
