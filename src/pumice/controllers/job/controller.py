"""Follows Jobs and their children, and starts a pass over each Job that a change concerns."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.batch import Job
from pumice.api.effects import Effect, Failure
from pumice.api.meta import Key, Object, OwnerReference, key_of
from pumice.api.pod import Pod
from pumice.api.scheduling import PodGroup, PriorityClass, Queue
from pumice.controllers.job.blueprint import draw_up
from pumice.controllers.job.group import group_name
from pumice.controllers.job.roster import Roster
from pumice.controllers.job.sync import Memo, Sync
from pumice.runtime.store import Change, Store


class JobController:
    name = "job-controller"
    kinds = (Job, Pod, PodGroup, Queue, PriorityClass)

    def __init__(self, store: Store, scheduler_name: str) -> None:
        self._store = store
        self._scheduler_name = scheduler_name
        self._waiting = store.index(Job, _queue_while_unfinished)
        self._memos: dict[Key, Memo] = {}
        # By UID too: pods may be seen before their Job, and may outlive it beside a namesake.
        self._rosters: dict[tuple[Key, str], Roster] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        old, new = change.old, change.new
        if change.kind is Pod:
            yield from self._tally(old, new)
        elif change.kind is Job:
            if not (old and new and old.spec == new.spec):
                self._memos.pop(change.latest.key, None)
            yield change.latest.key
        elif change.kind is PodGroup:
            if owner := _owning_job(old or new):
                yield key_of(change.latest.namespace, owner.name)
        elif change.kind is Queue and not (old and new and old.status.state == new.status.state):
            yield from self._waiting[change.latest.name]
        elif change.kind is PriorityClass and not (old and new):
            # Priorities decide which pods count towards minResources. A class's value cannot be edited.
            stale, self._memos = self._memos, {}
            yield from stale

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        job = self._store[Job].get(key)
        if not job or job.terminating:
            return []
        if key not in self._memos:
            self._memos[key] = Memo(draw_up(job.spec, self._scheduler_name, self._store[PriorityClass]))
        roster = self._rosters.get((key, job.uid)) or Roster()
        return Sync(self._store, job, self._group(job), roster, self._memos[key], now, failure).run()

    def _tally(self, old: Pod | None, new: Pod | None) -> Iterator[Key]:
        before, after = _owning_job(old), _owning_job(new)
        moves = [(after, old, new)] if before == after else [(before, old, None), (after, None, new)]
        for owner, left, came in moves:
            if owner and (pod := left or came):
                key = key_of(pod.namespace, owner.name)
                roster = self._rosters.get((key, owner.uid)) or Roster()
                roster.update(owner.name, left, came)
                if roster.size:
                    self._rosters[key, owner.uid] = roster
                else:
                    self._rosters.pop((key, owner.uid), None)
                yield key

    def _group(self, job: Job) -> PodGroup | None:
        # Older versions of Volcano gave the group the Job's own name.
        for name in (group_name(job), job.name):
            group = self._store[PodGroup].get(key_of(job.namespace, name))
            if (owner := _owning_job(group)) and owner.uid == job.uid:
                return group
        return None


def _owning_job(child: Object | None) -> OwnerReference | None:
    owner = child.controller if child else None
    return owner if owner and owner.kind == "Job" and owner.api_version == Job.api.api_version else None


def _queue_while_unfinished(job: Job) -> str | None:
    return None if job.finished else job.spec.queue or keys.DEFAULT_QUEUE
