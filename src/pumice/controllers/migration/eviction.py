"""Evicting a job's pods. Each try starts from the top, so every check holds when a pod is touched."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from pumice.api import keys
from pumice.api.effects import (
    Cause,
    Delete,
    Effect,
    Evict,
    Failure,
    Ground,
    Patch,
    Record,
    Request,
    Together,
    WakeAt,
)
from pumice.api.evictions import unnoted
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Object
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job
from pumice.controllers.children import BATCH
from pumice.controllers.migration.members import collateral, members
from pumice.controllers.migration.move import Move
from pumice.controllers.migration.progress import FORBIDDEN, INVALID, Outcome, Progress
from pumice.controllers.migration.protections import all_cooled_at, budget_refusal, count_evictions
from pumice.controllers.migration.rates import Rates
from pumice.controllers.migration.reservations import starts_closed
from pumice.controllers.migration.room import room_refusal
from pumice.controllers.migration.settings import MigrationSettings
from pumice.controllers.migration.start import delete_options, policy_of
from pumice.runtime.store import Store

_RETRY = 3.0


@dataclass(slots=True)
class _Memory:
    """Of one job. Losing it costs a token and an early retry."""

    has_token: bool = False
    retry_at: float = 0


def withdraw_requests(job: PodMigrationJob, moves: Sequence[Move]) -> list[Patch]:
    """Nobody should act on the soft evictions of a job that has given up its room."""
    pods = (pod for move in moves if (pod := move.staying))
    asked = (pod for pod in pods if job.uid in pod.annotations.get(keys.SOFT_EVICTION, ""))
    return [Patch(pod, {"metadata": {"annotations": {keys.SOFT_EVICTION: None}}}) for pod in asked]


class Evictor:
    def __init__(self, store: Store, settings: MigrationSettings) -> None:
        self._store = store
        self._settings = settings
        self._rates = Rates(settings, store)
        self._budgets = store.index(PodDisruptionBudget, lambda budget: budget.namespace)
        self._memories: dict[str, _Memory] = {}

    def forget(self, job: Object) -> None:
        self._memories.pop(job.uid, None)

    def evict(
        self, job: PodMigrationJob, moves: Sequence[Move], now: float, failure: Failure | None
    ) -> Outcome:
        progress = Progress(job, now)
        if progress.reached("Eviction"):
            return None
        if pods := [pod for move in moves if (pod := move.staying)]:
            try:
                policies = [policy_of(job, pod, self._settings) for pod in pods]
                delete_options(job, self._settings)
            except ValueError as error:
                return progress.fail(INVALID, f"Abort job caused by invalid spec: {error}")
            if (held := self._hold(job, moves, pods, policies, now, failure)) is not None:
                return held
            return _set_closed(moves, False) or self._send(job, moves, pods, policies, now)
        if (opening := _set_closed(moves, False)) or any(move.source for move in moves):
            return opening
        return progress.reach("Eviction", f"{subject(moves)} has been evicted", "EvictComplete")

    def _hold(
        self,
        job: PodMigrationJob,
        moves: Sequence[Move],
        pods: list[Pod],
        policies: list[str],
        now: float,
        failure: Failure | None,
    ) -> Outcome:
        """Once one member has left, only the API server holds the others back."""
        progress, memory = Progress(job, now), self._memories.setdefault(job.uid, _Memory())
        intact = len(pods) == len(moves)

        def wait(reason: str, message: str, until: float, warning: str = "") -> list[Effect]:
            told = progress.wait("Eviction", "Evicting" if job.evicting else reason, message, warning)
            return [*(_set_closed(moves, True) if intact else ()), *told, WakeAt(until)]

        if failure and failure.status and isinstance(failure.request, Evict | Delete):
            memory.retry_at = now + _RETRY
            return wait("FailedEvict", failure.message, memory.retry_at, "Evicting")
        if now < memory.retry_at:
            return [WakeAt(memory.retry_at)]
        counts = count_evictions(pods, self._store, intact)
        if intact:
            if refusal := self._changed(pods) or (counts if isinstance(counts, str) else ""):
                return progress.fail(FORBIDDEN, refusal)
            if now < (until := all_cooled_at(pods, now)):
                return wait(
                    "WaitForCooldown", f"Waiting for {keys.COOLDOWN_TIME}, until {format_time(until)}", until
                )
            budgeted = [pod for pod, policy in zip(pods, policies, strict=True) if policy == "Eviction"]
            if short := budget_refusal(budgeted, self._budgets[pods[0].namespace].values()):
                return wait("FailedEvict", short, now + _RETRY, "Evicting")
            if short := room_refusal(moves, self._store):
                return wait("WaitForRoom", short, now + _RETRY)
        if not job.evicting:
            if not memory.has_token and (turn := self._rates.take(job, pods[0], now)) is not None:
                return wait("WaitForRateLimit", "Waiting for the limit on the rate of evictions", turn)
            memory.has_token = True
            return progress.wait("Eviction", "Evicting", f"Try to evict {subject(moves)}")
        # Both are guarded writes to the same Job, so they go one at a time.
        notes = unnoted(pods, self._store[Job]) or ([] if isinstance(counts, str) else counts)
        return [*notes] or None

    def _changed(self, pods: list[Pod]) -> str:
        if isinstance(needed := members(pods[0], self._store), str):
            return needed
        if len(pods) == 1 and (harm := collateral(pods[0], self._store)):
            return harm
        stored = {pod.uid for pod in pods}
        joined = next((pod for pod in needed if pod.uid not in stored), None)
        return f'The gang has changed: Pod "{joined.key}" would have to move too' if joined else ""

    def _send(
        self, job: PodMigrationJob, moves: Sequence[Move], pods: list[Pod], policies: list[str], now: float
    ) -> list[Effect]:
        options, reason = delete_options(job, self._settings), job.annotations.get(keys.EVICT_REASON, "")
        note = {
            "timestamp": format_time(now),
            "deleteOptions": options,
            "initiator": job.annotations.get(keys.EVICT_TRIGGER) or job.name,
            "reason": reason,
            "migrationJobUID": job.uid,
        }
        cause = Cause(
            Ground.MIGRATION, f"PodMigrationJob {job.name}", job.annotations.get(keys.EVICT_TRIGGER, "")
        )
        due: list[tuple[Pod, Request]] = []
        for pod, policy in zip(pods, policies, strict=True):
            if policy == "Eviction":
                due.append((pod, Evict(pod, options, cause=cause)))
            elif policy == "Delete":
                propagation = options.get("propagationPolicy") or "Background"
                due.append((pod, Delete(pod, options.get("gracePeriodSeconds"), propagation, cause=cause)))
            elif keys.SOFT_EVICTION not in pod.annotations:
                annotations = {keys.SOFT_EVICTION: msgspec.json.encode(note).decode()}
                due.append((pod, Patch(pod, {"metadata": {"annotations": annotations}})))
        if not (due := due[:BATCH]):
            return []
        # These change nothing, and fail if the cache has missed an abort, a pause or the loss of the room.
        batch = {pod.uid for pod, _ in due}
        rooms = [move.reservation for move in moves if move.reservation and move.member.uid in batch]
        fresh = Together([Patch(each, {}, guarded=True) for each in (job, *rooms)])
        why = f'by the reason "{reason}"' if reason else f'by PodMigrationJob "{job.name}"'
        events = [
            Record(pod, "Descheduled", f'Pod evicted from node "{pod.spec.node_name}" {why}')
            for pod, _ in due
        ]
        return [fresh, Together([request for _, request in due]), *events]


def subject(moves: Sequence[Move]) -> str:
    others = f" with {len(moves) - 1} more of its gang" if len(moves) > 1 else ""
    return f'Pod "{moves[0].key}"{others}'


def _set_closed(moves: Sequence[Move], closed: bool) -> list[Effect]:
    patches = [
        Patch(found, {"spec": {"unschedulable": closed}})
        for move in moves
        if starts_closed(move.member) and (found := move.reservation) and found.spec.unschedulable != closed
    ]
    return [Together(patches)] if patches else []
