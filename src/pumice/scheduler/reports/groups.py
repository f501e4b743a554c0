"""Keeps the status of each PodGroup."""

from collections.abc import Iterator, Mapping
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Lane, Patch, Record, WakeAt
from pumice.api.kubernetes.conditions import stamped
from pumice.api.meta import Key
from pumice.api.patches import every_field
from pumice.api.volcano.scheduling import PodGroup, PodGroupCondition, PodGroupStatus
from pumice.runtime.store import Change
from pumice.scheduler.reasons import Reason, same_but_for_usage
from pumice.scheduler.reports.explain import Explanation, Verdict
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Status
from pumice.scheduler.waiting.waitlist import Waitlist

_COUNTS_EVERY = 1.0
_ALIVE = (Status.BOUND, Status.RUNNING, Status.RELEASING)
_READY = "tasks in gang are ready to be scheduled"


class GroupStatus:
    kinds = (PodGroup,)

    def __init__(
        self,
        name: str,
        gangs: Mapping[Key, Gang],
        explanations: Mapping[Key, Explanation],
        waitlist: Waitlist,
    ) -> None:
        self.name = name
        self._gangs = gangs
        self._explanations = explanations
        self._waitlist = waitlist
        self._written: dict[Key, float] = {}

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        if not change.new:
            self._written.pop(change.latest.key, None)
        return ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        gang = self._gangs.get(key)
        # While binds are on their way, whatever was written would be out of date at once.
        if not gang or not (group := gang.group) or group.terminating or gang.count(Status.BINDING):
            return []
        if gang in self._waitlist.awake and gang.count(Status.PENDING) and not gang.failures:
            return [WakeAt(now + _COUNTS_EVERY)]  # So it would be before the gang's first turn.
        old, new = group.status, _status(gang, group, self._explanations.get(key), now)
        if new == old:
            return []
        counts_only = (new.phase, new.conditions) == (old.phase, old.conditions)
        if counts_only and now < (allowed := self._written.get(key, 0) + _COUNTS_EVERY):
            return [WakeAt(allowed)]
        self._written[key] = now
        # Controllers create pods only once they see the admission. Pods that exist do not wait for it.
        awaited = new.phase == "Inqueue" and not group.admitted and not gang.count(Status.PENDING)
        lane = Lane.CONTROL if awaited else Lane.REPORT
        # A queue that came from the namespace is stored in the same write as the admission to it.
        moved = gang.admitted and gang.queue.name != (group.spec.queue or keys.DEFAULT_QUEUE)
        spec = {"spec": {"queue": gang.queue.name}} if moved else {}
        effects: list[Effect] = [Patch(group, {"status": every_field(new), **spec}, guarded=moved, lane=lane)]
        for condition in new.conditions:
            if condition.status == "True" and condition not in old.conditions:
                warning = condition.type == "Unschedulable"
                effects.append(Record(group, condition.type, condition.message, warning))
        return effects


class GroupPhase(GroupStatus):
    """Writes only the phases that controllers act on: the admission, and into and out of Unknown."""

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        gang, explanation = self._gangs.get(key), self._explanations.get(key)
        if not gang or not (group := gang.group):
            return []
        old, new = group.status.phase, _phase(gang, group, explanation.gang if explanation else None)
        if old == new or (group.admitted == (new != "Pending") and "Unknown" not in (old, new)):
            return []
        return [effect for effect in super().reconcile(key, now, failure) if not isinstance(effect, Record)]


def _status(gang: Gang, group: PodGroup, explanation: Explanation | None, now: float) -> PodGroupStatus:
    phase = _phase(gang, group, explanation.gang if explanation else None)
    ours = ("Scheduled", "Unschedulable")
    conditions = [condition for condition in group.status.conditions if condition.type not in ours]
    for type, truth, reason, message in _conditions(gang, group, phase, explanation):
        old = group.condition(type)
        if old and old.reason == reason and same_but_for_usage(old.message, message):
            message = old.message
        conditions.append(stamped(PodGroupCondition(type, str(truth), reason, message), old, now))
    counts = (gang.count(status) for status in (Status.RUNNING, Status.SUCCEEDED, Status.FAILED))
    return PodGroupStatus(phase, tuple(conditions), *counts)


def _phase(gang: Gang, group: PodGroup, verdict: Verdict | None) -> str:
    finished, alive = gang.count(Status.SUCCEEDED, Status.FAILED), gang.count(*_ALIVE)
    short = gang.count(Status.BOUND, Status.RUNNING, Status.SUCCEEDED) < gang.min_member
    # A restarted scheduler has no verdict yet.
    if gang.count(Status.RUNNING) and short and (verdict or group.status.phase == "Unknown"):
        return "Unknown"
    if finished + alive >= max(gang.min_member, 1):
        return "Running" if alive or gang.count(Status.PENDING, Status.PIPELINED) else "Completed"
    return "Inqueue" if gang.admitted else "Pending"


def _conditions(
    gang: Gang, group: PodGroup, phase: str, explanation: Explanation | None
) -> Iterator[tuple[str, bool, str, str]]:
    started = phase in ("Running", "Completed")
    # This condition tells a restarted scheduler that the gang ran, and whether any of it is left.
    if gang.whole and started:
        yield "Scheduled", True, _READY, "pod group is ready"
    elif gang.whole:
        yield "Scheduled", False, Reason.TOO_FEW.value, "pod group has lost members"
    elif gang.ran:
        yield "Scheduled", False, Reason.NONE_LEFT.value, "pod group has lost all its members"
    waits = phase in ("Pending", "Unknown") or gang.count(Status.PENDING, Status.PIPELINED, Status.BLOCKED)
    if explanation and (verdict := explanation.gang) and (not started or (waits and explanation.pods)):
        reason = "NotEnoughResources" if verdict.reason is Reason.UNSCHEDULABLE else verdict.reason.value
        yield "Unschedulable", True, reason, verdict.message
    elif old := group.condition("Unschedulable"):
        # A restarted scheduler has not explained anything yet, and must not take back what still holds.
        holds = old.status == "True" and phase == group.status.phase and waits and not explanation
        yield ("Unschedulable", True, old.reason, old.message) if holds else ("Unschedulable", False, "", "")
