"""Follows Jobs and their children, and starts a pass over each Job that a change concerns."""

from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Effect, Failure, WakeAt
from pumice.api.kubernetes.pod import Pod, PodStatus
from pumice.api.kubernetes.storage import PersistentVolumeClaim
from pumice.api.meta import Key, key_of
from pumice.api.volcano.batch import Job, owning_job
from pumice.api.volcano.bus import Command
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.controllers.commands import dismiss
from pumice.controllers.job.blueprint import Blueprint, draw_up
from pumice.controllers.job.group import group_name
from pumice.controllers.job.ledger import Ledger, read_ledger
from pumice.controllers.job.roster import Roster
from pumice.controllers.job.sync import Memo, Sync, with_removal
from pumice.runtime.problems import report_problem
from pumice.runtime.store import Change, Store

_BAD_LEDGER = f"Pumice leaves this Job alone, because it cannot read {keys.LEDGER} in its status: "
_RECHECK_UNREADABLE = 1.0


class JobController:
    name = "job-controller"
    kinds = (Job, Pod, PodGroup, Queue, PriorityClass, PersistentVolumeClaim, Command)

    def __init__(self, store: Store, scheduler_name: str) -> None:
        self._store = store
        self._scheduler_name = scheduler_name
        self._waiting = store.index(Job, _queue_while_unfinished)
        self._with_volumes = store.index(Job, _namespace_if_it_has_volumes)
        self._commands = store.index(Command, _target)
        self._memos: dict[Key, Memo] = {}
        self._ledgers: dict[Key, Ledger] = {}
        # By UID too: pods may be seen before their Job, and may outlive it beside a namesake.
        self._rosters: dict[tuple[Key, str], Roster] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        old, new, found = change.old, change.new, change.latest
        if change.kind is Pod:
            yield from self._tally(old, new, found)
        elif change.kind is Job:
            self._ledgers.pop(found.key, None)
            if not (old and new and old.spec == new.spec):
                self._redraw(found.key, new)
            if not new:
                self._drop_if_unused(found.key, found.uid)
            yield found.key
        elif change.kind is PodGroup:
            if owner := owning_job(old or new):
                yield key_of(found.namespace, owner.name)
        elif change.kind is Command:
            if target := _target(found):
                yield target
        elif change.kind is Queue:
            if not (
                old and new and (old.status.state, old.spec.parent) == (new.status.state, new.spec.parent)
            ):
                for name in sorted({found.name, found.spec.parent, (old or found).spec.parent}):
                    yield from self._waiting[name]
        elif old and new:
            return
        elif change.kind is PersistentVolumeClaim:
            yield from self._with_volumes[found.namespace]
        else:
            # Priorities decide which pods count towards minResources. A class's value cannot be edited.
            stale, self._memos = self._memos, {}
            yield from stale

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        job = self._store[Job].get(key)
        commands = [command for command in self._commands[key].values() if not command.terminating]
        if not job:
            return _without_a_job(commands[0]) if commands else []
        if stale := next((command for command in commands if command.created < job.created), None):
            own = [command for command in commands if command.created >= job.created]
            removal = dismiss(stale, f"it is older than Job {job.name}")
            return with_removal(removal, lambda: self._sync(job, own, now, failure), failure)
        return self._sync(job, commands, now, failure)

    def _sync(self, job: Job, commands: list[Command], now: float, failure: Failure | None) -> list[Effect]:
        key = job.key
        if job.terminating:
            return []
        try:
            ledger = self._ledgers.get(key) or self._ledgers.setdefault(key, read_ledger(job))
        except ValueError as error:
            return report_problem(job, _BAD_LEDGER + str(error))
        if job.annotations.get(keys.PROBLEM, "").startswith(_BAD_LEDGER):
            return report_problem(job, None)
        if key not in self._memos:
            self._memos[key] = Memo(draw_up(job, self._scheduler_name, self._store[PriorityClass]))
        roster = self._rosters.get((key, job.uid)) or Roster()
        unreadable = self._unreadable_pods(job)
        with roster.including(job.name, unreadable):
            sync = Sync(self._store, job, ledger, self._group(job), roster, self._memos[key], now, failure)
            effects = sync.run(commands)
        if unreadable and not job.finished:
            effects.append(WakeAt(now + _RECHECK_UNREADABLE))  # No change is told when one goes.
        if job.finished and not effects:
            # It may stay for months, and is unlikely to need another pass.
            del self._memos[key], self._ledgers[key]
        return effects

    def _unreadable_pods(self, job: Job) -> list[Pod]:
        """They are out of the cache, but not gone."""
        return [
            Pod(metadata=found.metadata, status=PodStatus(phase="Unknown"))
            for (kind, _), found in self._store.unreadable.items()
            if kind is Pod and found.controlled_by(job.uid) and found.namespace == job.namespace
        ]

    def _redraw(self, key: Key, job: Job | None) -> None:
        """A blueprint outlasts the write of its own defaults."""
        memo = self._memos.pop(key, None)
        if job and memo and isinstance(memo.blueprint, Blueprint) and memo.blueprint.spec == job.spec:
            self._memos[key] = Memo(memo.blueprint)

    def _tally(self, old: Pod | None, new: Pod | None, latest: Pod) -> Iterator[Key]:
        before, after = owning_job(old), owning_job(new)
        moves = [(after, old, new)] if before == after else [(before, old, None), (after, None, new)]
        for owner, left, came in moves:
            if owner:
                key = key_of(latest.namespace, owner.name)
                if (key, owner.uid) not in self._rosters:
                    self._rosters[key, owner.uid] = Roster()
                if self._rosters[key, owner.uid].update(owner.name, left, came, latest):
                    yield key
                if not self._rosters[key, owner.uid].size:
                    self._drop_if_unused(key, owner.uid)

    def _drop_if_unused(self, key: Key, uid: str) -> None:
        roster, job = self._rosters.get((key, uid)), self._store[Job].get(key)
        if roster and not roster.size and not (job and job.uid == uid):
            del self._rosters[key, uid]

    def _group(self, job: Job) -> PodGroup | None:
        # Older versions of Volcano gave the group the Job's own name.
        for name in (group_name(job), job.name):
            group = self._store[PodGroup].get(key_of(job.namespace, name))
            if (owner := owning_job(group)) and owner.uid == job.uid:
                return group
        return None


def _without_a_job(command: Command) -> list[Effect]:
    """A Command whose Job does not exist must not lie in wait for the next Job of that name."""
    job = Job.named(command.namespace, command.target.name)
    return [ConfirmGone(job), *dismiss(command, f"Job {job.name} does not exist")]


def _target(command: Command) -> Key | None:
    return (
        key_of(command.namespace, command.target.name)
        if command.is_for(Job) and command.target.name
        else None
    )


def _queue_while_unfinished(job: Job) -> str | None:
    return None if job.finished else job.spec.queue or keys.DEFAULT_QUEUE


def _namespace_if_it_has_volumes(job: Job) -> str | None:
    return job.namespace if job.spec.raw_volumes and not job.finished else None
