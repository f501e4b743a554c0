"""Runs PodMigrationJobs, ends them on time, and leaves no room reserved behind them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Delete, Effect, Failure, Together, WakeAt
from pumice.api.koordinator.migration import PodMigrationJob, plan_of
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key, Kind, key_of
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.migration.eviction import Evictor, withdraw_requests
from pumice.controllers.migration.move import Move
from pumice.controllers.migration.overtime import landing_deadline, lift_expiries
from pumice.controllers.migration.progress import INVALID, Progress
from pumice.controllers.migration.reservations import maker_of
from pumice.controllers.migration.settings import MigrationSettings, check_duration
from pumice.controllers.migration.start import start
from pumice.controllers.migration.steps import Steps
from pumice.runtime.store import Change, Store

_KEPT_AFTER_TTL = 5 * 60
_KEPT_WITHOUT_TTL = 30 * 60

_Subject = tuple[Kind, Key]


class MigrationController:
    name = "migration-controller"
    kinds: tuple[Kind, ...] = (PodMigrationJob, Reservation, Pod, PodGroup, Job, Node, PodDisruptionBudget)

    def __init__(self, store: Store, settings: MigrationSettings, scheduler_names: Sequence[str]) -> None:
        self._store = store
        self._settings = replace(settings, scheduler_names=(*settings.scheduler_names, *scheduler_names))
        self._evictor = Evictor(store, settings)
        self._generated = store.index(Reservation, lambda found: maker_of(found)[0] or None)
        self._deleted: dict[Key, PodMigrationJob] = {}
        """Until their soft evictions are withdrawn."""
        self._subjects: dict[Key, set[_Subject]] = {}
        self._followers: dict[_Subject, dict[Key, None]] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        found = change.latest
        if change.kind is PodMigrationJob:
            if not change.new:
                self._evictor.forget(found)
            if not change.new or found.terminating:
                self._deleted[found.key] = found
            yield found.key
        elif self._followers:
            yield from self._followers.get((change.kind, found.key), ())
        if change.kind is Reservation and (maker := maker_of(found)[0]):
            yield maker

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        job = self._store[PodMigrationJob].get(key)
        self._follow(key, set())
        released = self._release(key, job) or self._withdraw_deleted(key)
        if released or not job or job.terminating:
            return released
        progress, problem = Progress(job, now), ""
        ttl, plan = 0.0, None
        try:
            ttl = check_duration("ttl", job.spec.ttl.strip() or "0")
        except ValueError as error:
            problem = str(error)
        try:
            plan = plan_of(job)
        except ValueError as error:
            problem = f"{keys.MIGRATION} cannot be read: {error}"
        moves = [Move.of(job, plan, member, self._store) for member in plan.members] if plan else []
        due = job.created + (ttl or _KEPT_WITHOUT_TTL)
        deadline = max(due, landing_deadline(job, moves, now))
        removal = deadline + (_KEPT_AFTER_TTL if ttl else 0)
        if (job.finished or now >= removal) and (withdrawals := withdraw_requests(job, moves)):
            return [Together(withdrawals)]
        if now >= removal:
            return [Delete(job)]
        if job.finished or job.spec.paused:
            return [WakeAt(removal)]
        if not plan and job.status.conditions:
            # Choosing the pods again could evict a replacement.
            problem = problem or f"it is under way, and has no {keys.MIGRATION}"
        if problem:
            return progress.fail(INVALID, f"Abort job caused by invalid spec: {problem}")
        if now >= deadline:
            return progress.fail("Timeout", "Abort job caused by timeout")
        self._follow(key, _subjects(job, moves))
        if deadline > due and (lifted := lift_expiries(job, moves)):
            return [Together(lifted), WakeAt(deadline)]
        if plan:
            effects = Steps(self._store, self._evictor, job, plan, moves, progress, now, failure).next()
        else:
            effects = start(job, self._store, self._settings, progress)
        return [*effects, WakeAt(deadline)]

    def _release(self, key: Key, job: PodMigrationJob | None) -> list[Effect]:
        """Read from the Reservations alone, so that it also covers a job that was deleted in an outage."""
        gone: dict[str, ConfirmGone] = {}
        deletes = []
        for found in self._generated[key].values():
            if found.terminating:
                continue
            uid = maker_of(found)[1]
            if not job or job.uid != uid:
                gone[uid] = ConfirmGone(PodMigrationJob.named("", key, uid))
            elif not job.terminating and (not job.finished or job.phase == found.phase == "Succeeded"):
                continue
            deletes.append(Delete(found))
        return [*gone.values(), Together(deletes)] if deletes else []

    def _withdraw_deleted(self, key: Key) -> list[Effect]:
        with suppress(ValueError):
            if (job := self._deleted.get(key)) and (plan := plan_of(job)):
                moves = [Move.of(job, plan, member, self._store) for member in plan.members]
                if withdrawals := withdraw_requests(job, moves):
                    return [Together(withdrawals)]
        self._deleted.pop(key, None)
        return []

    def _follow(self, key: Key, subjects: set[_Subject]) -> None:
        for subject in self._subjects.pop(key, ()):
            del self._followers[subject][key]
            if not self._followers[subject]:
                del self._followers[subject]
        if subjects:
            self._subjects[key] = subjects
        for subject in subjects:
            self._followers.setdefault(subject, {})[key] = None


def _subjects(job: PodMigrationJob, moves: Sequence[Move]) -> set[_Subject]:
    """The objects that the job may be waiting for."""
    pods = (job.spec.pod_ref, job.status.pod_ref, *(move.successor for move in moves))
    subjects: set[_Subject] = {(Pod, key_of(ref.namespace, ref.name)) for ref in pods if ref}
    for move in moves:
        subjects |= {(Pod, move.key), (Reservation, move.member.reservation)}
    return subjects
