"""Decides when to explain a gang, and has the result written."""

import logging
from collections import ChainMap
from collections.abc import Collection
from itertools import islice

from pumice.api.meta import Key
from pumice.runtime.runner import Runner
from pumice.runtime.timers import Timers
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.reports.explain import Explanation, Verdict, explain
from pumice.scheduler.reports.groups import GroupPhase, GroupStatus
from pumice.scheduler.reports.pods import PodReasons
from pumice.scheduler.reports.queues import QueueStatus
from pumice.scheduler.reservations.status import ReservationStatuses
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import STARTED, Status
from pumice.scheduler.waiting.quarantine import failed_with
from pumice.scheduler.waiting.waitlist import Waitlist

log = logging.getLogger(__name__)

_PATIENCE = 1.0
"""Most waits are over in less, and then cost no write."""
_PATIENCE_WHILE_ASSEMBLING = 3.0
_PODS_REWRITTEN_PER_SECOND = 50
_EXPLAINED_AT_ONCE = 200
_LEFT_OUT = (Status.PENDING, Status.BLOCKED)


class Reporter:
    def __init__(
        self, name: str, state: State, waitlist: Waitlist, clearing: Collection[Gang], in_full: bool
    ) -> None:
        """Unless `in_full`, only what controllers act on is written: phases, and Reservations' status."""
        self._in_full = in_full
        self._clearing = clearing
        self._waitlist = waitlist
        self._explanations: dict[Key, Explanation] = {}
        self._meanwhile: dict[Key, Explanation] = {}
        """For the pods alone, while their gang awaits an answer. They are not what holds it up."""
        self._for_pods = ChainMap(self._meanwhile, self._explanations)
        self._timers = Timers[Gang]()
        self._assembled: dict[Gang, int] = {}
        self._queue_status = QueueStatus(f"{name}/queues", state)
        self._queues = Runner(self._queue_status, state.store)
        kind = GroupStatus if in_full else GroupPhase
        self._groups = Runner(kind(f"{name}/groups", state.gangs, self._explanations, waitlist), state.store)
        self._pods = Runner(PodReasons(f"{name}/pods", self._for_pods), state.store)
        self._asking = state.asking
        self._rooms = state.rooms
        self._reservations = Runner(
            ReservationStatuses(f"{name}/reservations", state, self._explanations), state.store
        )
        for_people = (self._pods, self._queues) if in_full else ()
        self.components = (self._groups, *for_people, self._reservations)

    def gang_changed(self, gang: Gang) -> None:
        if not gang.reserves:
            self._groups.touch(gang.key)
            return
        for task in gang.having(*gang.tasks):
            self._reservations.touch(task.pod.name)

    def queue_changed(self, name: str) -> None:
        for affected in self._queue_status.with_ancestors(name) if self._in_full else ():
            self._queues.touch(affected)

    def review_queues(self) -> None:
        """After a change to nodes, queues or the configuration, which any queue's report may depend on."""
        for name in self._queue_status.misreported() if self._in_full else ():
            self._queues.touch(name)

    def gang_waits(self, gang: Gang, blocker: Blocker | None, now: float) -> None:
        if not self._worth_explaining(gang):
            return
        if blocker and blocker.reason in (Reason.TOO_FEW, Reason.GROUP_MISSING) and not gang.whole:
            # Its pods and PodGroup are probably still being created: wait until it has stopped growing.
            if (size := gang.count(*gang.tasks)) > self._assembled.get(gang, -1):
                self._assembled[gang] = size
                self._timers.cancel(gang)
            self._timers.no_later(gang, now + _PATIENCE_WHILE_ASSEMBLING)
            return
        # On a busy cluster the numbers in a message keep changing, and a big gang has many pods to rewrite.
        told = len(earlier.pods) if (earlier := self._for_pods.get(gang.key)) else 0
        rewrite = min(told, gang.count(Status.PENDING)) / _PODS_REWRITTEN_PER_SECOND
        self._timers.no_later(gang, now + max(_PATIENCE, rewrite))

    def gang_awaits_answer(self, gang: Gang, now: float) -> None:
        if self._in_full and gang.count(*_LEFT_OUT):
            self.gang_waits(gang, None, now)

    def gang_waits_no_more(self, gang: Gang) -> None:
        self._timers.cancel(gang)
        self._assembled.pop(gang, None)
        self._explanations.pop(gang.key, None)
        self._meanwhile.pop(gang.key, None)

    def last_verdict(self, gang: Gang) -> Verdict | None:
        return explanation.gang if (explanation := self._explanations.get(gang.key)) else None

    def step(self, placement: Placement, now: float) -> None:
        changed, self._rooms.changed = self._rooms.changed, {}
        for room in changed:
            self._reservations.touch(room.reservation.key)
            if room.task.gang:
                self.queue_changed(room.task.gang.queue.name)
        for gang in islice(self._timers.pop_due(now), _EXPLAINED_AT_ONCE):
            if gang in self._waitlist.awake:
                continue  # It is about to be tried again, and will be back if it still waits.
            # What blocked it before it was asked about is out of date, unless that was the same question.
            if gang in self._clearing or (gang in self._asking and not self._was_refused(gang)):
                self._explain_meanwhile(gang, placement, now)
            elif not gang.count(Status.PLACED):
                self.explain_now(gang, placement)

    def explain_now(self, gang: Gang, placement: Placement) -> None:
        self._explanations[gang.key] = self._explain(gang, self._waitlist.blockers.get(gang), placement)
        self._meanwhile.pop(gang.key, None)
        self.gang_changed(gang)
        if self._in_full and not gang.reserves:
            self._pods.touch(gang.key)

    def _explain_meanwhile(self, gang: Gang, placement: Placement, now: float) -> None:
        """Volumes may take ten minutes, and a pod that has no node should not wait so long for its reason."""
        if not (self._in_full and (left_out := gang.having(*_LEFT_OUT))):
            return
        self._timers.set(gang, now + self._waitlist.retry_regardless)
        told = earlier.pods if (earlier := self._explanations.get(gang.key)) else {}
        # What was said stands during a question or a retry, or each would rewrite it twice.
        stands = told if gang in self._asking or self._was_refused(gang) else {}
        if unexplained := [task for task in left_out if task not in stands]:
            found = self._explain(gang, None, placement).pods
            fresh = {task: found[task] for task in unexplained if task in found}
            self._meanwhile[gang.key] = Explanation(None, told | fresh)
            self._pods.touch(gang.key)

    def _was_refused(self, gang: Gang) -> bool:
        last = self._waitlist.blockers.get(gang)
        return last is not None and last.reason in (Reason.EXTENDER, Reason.ERROR)

    def _worth_explaining(self, gang: Gang) -> bool:
        """A verdict on a gang that runs makes its phase Unknown, on which a Job's policies act."""
        return self._in_full or gang.reserves or bool(gang.count(*STARTED))

    def _explain(self, gang: Gang, blocker: Blocker | None, placement: Placement) -> Explanation:
        # A refused gang takes its room again for every try, which must not keep changing others' numbers.
        retrying = [task for each in self._clearing if each.refusals for task in each.having(Status.PLACED)]
        try:
            with placement.plan.attempt():
                for task in retrying:
                    placement.plan.move(task, Status.PENDING)
                return explain(gang, blocker, placement)
        except Exception as error:
            log.exception("Could not explain why %s waits", gang.key)
            blocker = blocker if blocker and blocker.message else failed_with(error)
            verdict = Verdict(blocker.reason, blocker.message)
            return Explanation(verdict, dict.fromkeys(gang.having(*_LEFT_OUT), verdict))

    def due(self) -> float | None:
        return self._timers.next()
