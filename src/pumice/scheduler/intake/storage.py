"""Volumes, their claims and their drivers end cached answers, and wake the pods that use them."""

from collections.abc import Iterable
from typing import Any

from pumice.api.kubernetes.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from pumice.api.meta import Key
from pumice.runtime.store import Change
from pumice.scheduler.intake.news import News
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status

STORAGE_KINDS = (
    StorageClass,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
)


def observe_storage(state: State, news: News, change: Change[Any]) -> None:
    match change.latest:
        case PersistentVolumeClaim() as claim:
            _claims(state, news, [claim.key])
        case PersistentVolume() as volume:
            _claims(state, news, state.storage.claims_of_volume[volume.name])
            _claims(state, news, (v.claim_key for v in (change.old, change.new) if v and v.claim_key))
            if volume.free or (change.old and change.old.free):
                _supply(state, news)
        case CSIDriver() | CSIStorageCapacity():
            _supply(state, news)
        case StorageClass():
            _supply(state, news)
            _claims(state, news, state.storage.users)
        case CSINode() if not (change.old and change.new and change.old.spec == change.new.spec):
            state.storage.limits_epoch += 1
            news.everything = True


def _claims(state: State, news: News, claims: Iterable[Key]) -> None:
    """These claims changed, or their volumes or classes did."""
    storage = state.storage
    for task in storage.users_of(claims):
        storage.epoch += 1
        storage.count(task)
        if task.gang and task.status in (Status.BLOCKED, Status.PENDING, Status.PIPELINED):
            news.gangs[task.gang] = news.retry[task.gang] = None


def _supply(state: State, news: News) -> None:
    """What unbound claims can be given has changed."""
    storage = state.storage
    storage.supply_epoch += 1
    storage.epoch += 1
    news.freed |= bool(storage.users)
