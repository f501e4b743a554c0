"""Decides which PodMigrationJobs may start, which wait and which are refused."""

from collections.abc import Iterator
from typing import Any

import msgspec

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Patch, Record, Together, WakeAt
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import WORKLOADS
from pumice.api.meta import Key, Kind
from pumice.api.patches import patch_status
from pumice.api.times import parse_duration
from pumice.api.volcano.batch import Job
from pumice.api.volcano.scheduling import PodGroup, PriorityClass
from pumice.controllers.migration.filters import movers
from pumice.controllers.migration.fit import Fit
from pumice.controllers.migration.limits import Limits, Unit, admitted, pod_of
from pumice.controllers.migration.order import eviction_order
from pumice.controllers.migration.progress import FORBIDDEN
from pumice.controllers.migration.settings import MigrationSettings
from pumice.controllers.migration.sizes import workload_of
from pumice.runtime.store import Change, Store

WAITING = "WaitForArbitration"


class Arbiter:
    """All jobs share one key, so the cache shows each verdict before the next is given."""

    name = "migration-controller/arbiter"
    kinds: tuple[Kind, ...] = (PodMigrationJob, Pod, Node, Job, PodGroup, PriorityClass, *WORKLOADS)

    def __init__(self, store: Store, settings: MigrationSettings) -> None:
        self._store, self._settings = store, settings
        self._interval = parse_duration(settings.arbitration_args.interval)
        self._next = 0.0
        self._waiting: dict[Key, PodMigrationJob] = {}
        self._chosen: set[str] = set()
        """The last winners. If their writes are in doubt, they must win again."""

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if change.kind is PodMigrationJob:
            self._waiting.pop(change.latest.key, None)
            if (job := change.new) and not (job.finished or job.terminating or admitted(job)):
                self._waiting[job.key] = job
        if self._waiting:
            yield "jobs"

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        if not self._waiting:
            return []
        if now < self._next:
            return [WakeAt(self._next)]
        self._next = now + self._interval
        limits, fit = Limits(self._settings, self._store), Fit(self._store)
        queue, self._chosen = self._in_order(limits), set()
        cleared: list[Patch] = []
        verdicts: list[Patch] = []
        events: list[Record] = []
        for job, pod in queue:
            moving = movers(pod, self._store, self._settings, fit)
            unit = Unit.of([pod] if isinstance(moving, str) else moving)
            # While another job moves the pod, the filters would only see that it is terminating.
            if isinstance(moving, str) and not limits.rival(unit):
                verdicts.append(
                    patch_status(job, {"phase": "Failed", "reason": FORBIDDEN, "message": moving})
                )
                events.append(Record(job, FORBIDDEN, moving, warning=True))
            elif why := limits.obstacle(pod, unit):
                if (job.status.reason, job.status.message) != (WAITING, why):
                    verdicts.append(
                        patch_status(job, {"phase": "Pending", "reason": WAITING, "message": why})
                    )
            else:
                limits.count(job, unit)
                self._chosen.add(job.uid)
                if job.status.reason == WAITING:
                    cleared.append(patch_status(job, {"reason": None, "message": None}))
                notes = {keys.PASSED_ARBITRATION: "true", keys.ADMITTED: msgspec.json.encode(unit).decode()}
                verdicts.append(Patch(job, {"metadata": {"annotations": notes}}))
        return [*(Together(patches) for patches in (cleared, verdicts) if patches), *events]

    def _in_order(self, limits: Limits) -> list[tuple[PodMigrationJob, Pod]]:
        """The migration controller fails the jobs that have no pod."""
        queue = [(job, pod) for job in self._waiting.values() if (pod := pod_of(job, self._store))]
        queue.sort(key=lambda entry: (eviction_order(entry[1]), entry[0].created, entry[0].name))
        first: dict[str | None, int] = {}
        ranks = {}
        for place, (job, pod) in enumerate(queue):
            of_a_job = pod.controller is not None and pod.controller.kind == "Job"
            ranks[job.uid] = (
                job.uid not in self._chosen,
                not (of_a_job and limits.migrating(pod)),
                first.setdefault(workload_of(pod), place) if of_a_job else place,
            )
        return sorted(queue, key=lambda entry: ranks[entry[0].uid])
