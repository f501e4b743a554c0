"""A job's status and events. Every write is guarded, so none undoes an abort or rests on an old job."""

import msgspec

from pumice.api.effects import Effect, Record
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.conditions import Condition, set_condition
from pumice.api.meta import Json
from pumice.api.patches import patch_status

FORBIDDEN = "ForbiddenMigratePod"
INVALID = "InvalidSpec"

Outcome = list[Effect] | None
"""None if a step is done. Otherwise what to do for it now, which is nothing while it waits."""


class Progress:
    def __init__(self, job: PodMigrationJob, now: float) -> None:
        self._job = job
        self._now = now

    def reached(self, type: str) -> bool:
        return bool((found := self._job.condition(type)) and found.status == "True")

    def write(self, **status: object) -> list[Effect]:
        return [patch_status(self._job, status)]

    def wait(self, type: str, reason: str, message: str, warning: str = "") -> list[Effect]:
        """`warning` is the reason of a Warning event, in place of the normal one."""
        new = Condition(type, "False", reason, message)
        old = self._job.condition(type)
        if old and (old.status, old.reason, old.message) == (new.status, reason, message):
            return []
        event = Record(self._job, warning or reason, message, warning=bool(warning))
        return [*self.write(**self._with(new)), event]

    def reach(self, type: str, message: str, reason: str = "", **more: object) -> Outcome:
        if self.reached(type):
            return None
        status = self._with(Condition(type, "True", reason, message)) | more
        return [*self.write(**status), Record(self._job, reason or type, message)]

    def bound(self, message: str, pod: Json | None) -> Outcome:
        """The one condition that the status does not mirror."""
        if self.reached("ReservationBound"):
            return None
        conditions = self._with(Condition("ReservationBound", "True"))["conditions"]
        event = Record(self._job, "PodBoundReservation", message)
        return [*self.write(conditions=conditions, podRef=pod), event]

    def succeed(self, message: str, last: str = "", **more: object) -> list[Effect]:
        status = self._with(Condition(last, "True", "", message)) if last else {}
        status |= {"phase": "Succeeded", "status": "Complete", "reason": None, "message": message, **more}
        return [*self.write(**status), Record(self._job, "Complete", message)]

    def fail(self, reason: str, message: str, *, quietly: bool = False) -> list[Effect]:
        events = [] if quietly else [Record(self._job, reason, message, warning=True)]
        return [*self.write(phase="Failed", reason=reason, message=message), *events]

    def _with(self, new: Condition) -> Json:
        return {
            "conditions": msgspec.to_builtins(
                list(set_condition(self._job.status.conditions, new, self._now))
            ),
            "status": new.type,
            "reason": new.reason or None,
            "message": new.message or None,
        }
