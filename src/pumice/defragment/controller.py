"""Carries out any stored plan, and makes plans by itself if it is configured to."""

from collections.abc import Iterator
from typing import Any

from pumice.api.effects import Create, Effect, Failure, Record, WakeAt
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.workloads import WORKLOADS
from pumice.api.meta import Key, Kind
from pumice.api.times import parse_duration
from pumice.api.volcano.scheduling import PodGroup
from pumice.defragment import manifests
from pumice.defragment.execution import Execution, release
from pumice.defragment.plan import FIRST_HOLD, outcome_of, plan_id, plan_of
from pumice.defragment.search import search
from pumice.defragment.settings import Settings
from pumice.runtime.store import Change
from pumice.scheduler.scheduler import Scheduler

_RETRY_AFTER = 300.0
"""How long a gang that could not be helped is passed over, so that others have their turn."""


class Defragmenter:
    startup_keys = (FIRST_HOLD,)

    def __init__(self, scheduler: Scheduler, settings: Settings | None) -> None:
        """Without settings it only carries out the plans of `pumice defrag`."""
        self.name = "defragment"
        self.kinds: list[Kind] = [Reservation, PodMigrationJob, Pod, PodGroup]
        self.kinds += WORKLOADS if settings else ()
        self._scheduler, self._settings = scheduler, settings
        self._store = store = scheduler.state.store
        self._holds = store.index(Reservation, lambda hold: bool(plan_id(hold)) or None)
        self._jobs = store.index(
            PodMigrationJob, lambda job: (bool(plan_id(job)) and not job.finished) or None
        )
        self._followed: set[Key] = set()
        self._next_search = 0.0
        self._passed_over: dict[Key, float] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        found = change.latest
        if change.kind in (Reservation, PodMigrationJob):
            if plan_id(found) or found.key == FIRST_HOLD:
                yield FIRST_HOLD
        elif found.key in self._followed:
            yield FIRST_HOLD

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        first = self._store[Reservation].get(FIRST_HOLD)
        plan = plan_of(first) if first else None
        self._followed = {plan.gang, *plan.members, *(move.key for move in plan.moves)} if plan else set()
        outcome = outcome_of(first) if first else None
        if plan and outcome and not outcome.started:
            self._passed_over[plan.gang] = now + _RETRY_AFTER
        # A plan that cannot be read, perhaps a later version's, is left to expire.
        current = plan_id(first) if first and not outcome and (plan or not first.finished) else None
        holds = [hold for hold in self._holds[True].values() if plan_id(hold) != current]
        jobs = [job for job in self._jobs[True].values() if plan_id(job) != current]
        if steps := release(sorted(holds, key=lambda hold: hold is first), jobs):
            return [*steps]
        if first:
            return Execution(self._store, first, plan).advance(now) if plan and not outcome else []
        return self._search(self._settings, now) if self._settings else []

    def _search(self, settings: Settings, now: float) -> list[Effect]:
        # Without the CRDs, no plan could be carried out.
        if settings.arguments.paused or not {Reservation, PodMigrationJob} <= self._store.versions.keys():
            return []
        if now < self._next_search:
            return [WakeAt(self._next_search)]
        self._next_search = now + parse_duration(settings.arguments.interval)
        self._passed_over = {gang: until for gang, until in self._passed_over.items() if now < until}
        findings = search(self._scheduler.placement, settings, now, self._passed_over)
        self._passed_over |= dict.fromkeys(findings.stuck, now + _RETRY_AFTER)
        if not (plan := findings.plan):
            return [WakeAt(self._next_search)]
        if not settings.arguments.dry_run:
            return [Create(Reservation, manifests.hold(plan, 0))]
        self._passed_over[plan.gang] = now + _RETRY_AFTER
        moves = ", ".join(f"{move.key} from {move.source} to {move.target}" for move in plan.moves)
        group = PodGroup.named(plan.namespace, plan.pod_group, plan.pod_group_uid)
        return [Record(group, "DefragmentDryRun", f"It would start after moving {moves}.")]
