"""Carries out the stored plan: hold the nodes, migrate, release. Each step follows from the objects alone."""

import msgspec

from pumice.api import keys
from pumice.api.effects import Create, Delete, Effect, Patch, Record, Step, Together, WakeAt
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.kubernetes.pod import Pod
from pumice.api.patches import patch_status
from pumice.api.times import parse_duration
from pumice.api.volcano.scheduling import PodGroup
from pumice.controllers.migration.members import runs
from pumice.defragment import manifests
from pumice.defragment.last_move import note_move
from pumice.defragment.plan import STARTED, Move, Outcome, Plan
from pumice.runtime.store import Store
from pumice.scheduler.reasons import plural

_TIME_TO_HOLD = 30.0


class Execution:
    """A look at a plan that has no outcome yet."""

    def __init__(self, store: Store, first: Reservation, plan: Plan) -> None:
        self._store, self._first, self._plan = store, first, plan
        self._holds = [store[Reservation].get(manifests.hold_name(plan, i)) for i in range(len(plan.holds))]
        self._jobs = {
            index: store[PodMigrationJob].get(manifests.job_name(plan, index))
            for index, move in enumerate(plan.moves)
            if not move.along_with
        }
        self._group = PodGroup.named(plan.namespace, plan.pod_group, plan.pod_group_uid)
        self._deadline = first.created + parse_duration(plan.timeout)

    def advance(self, now: float) -> list[Effect]:
        if outcome := self._outcome(now):
            # Written first, so that a restart goes on releasing and does not hold the nodes again.
            note = {keys.DEFRAGMENT_OUTCOME: msgspec.json.encode(outcome).decode()}
            reason = "Defragmented" if outcome.started else "DefragmentFailed"
            return [
                Patch(self._first, {"metadata": {"annotations": note}}),
                Record(self._group, reason, outcome.message, warning=not outcome.started),
            ]
        if missing := [index for index, hold in enumerate(self._holds) if not hold]:
            return [Together([Create(Reservation, manifests.hold(self._plan, index)) for index in missing])]
        if unplaced := self._unplaced():
            return [WakeAt(self._deadline), *(WakeAt(hold.created + _TIME_TO_HOLD) for _, hold in unplaced)]
        # A job that has yet to start would take a namesake for its pod.
        needless = [
            job
            for index, job in self._jobs.items()
            if job and not job.finished and not self._source(self._plan.moves[index])
        ]
        return [*release([], needless), *self._migrate(), WakeAt(self._deadline)]

    def _outcome(self, now: float) -> Outcome | None:
        plan, store = self._plan, self._store
        pods = [store[Pod].get(key) for key in plan.members]
        if all(pod and pod.spec.node_name for pod in pods):
            return STARTED
        group = store[PodGroup].get(plan.gang)
        if (
            not group
            or group.uid != plan.pod_group_uid
            or not all(o and not o.terminating for o in (group, *pods))
        ):
            return Outcome(False, "The gang no longer waits.")
        for index, job in self._jobs.items():
            move = plan.moves[index]
            # A pod that has ended by itself is out of the way too.
            if job and job.phase in ("Failed", "Aborted") and (self._source(move) or job.evicting):
                why = ": ".join(filter(None, (job.status.reason, job.status.message))) or job.phase
                return Outcome(False, f"Pod {move.key} could not be moved ({why}).")
        for held, hold in zip(plan.holds, self._holds, strict=True):
            if hold and (hold.finished or hold.terminating):
                return Outcome(False, f"The hold on node {held.node} has ended.")
        if now >= self._deadline:
            return Outcome(False, f"The gang did not start within {plan.timeout}.")
        for node, hold in self._unplaced():
            if now >= hold.created + _TIME_TO_HOLD:
                return Outcome(False, f"Node {node} could not be held.")
        return None

    def _unplaced(self) -> list[tuple[str, Reservation]]:
        pairs = zip(self._plan.holds, self._holds, strict=True)
        return [(held.node, hold) for held, hold in pairs if hold and not hold.status.node_name]

    def _migrate(self) -> list[Step]:
        plan = self._plan
        wanted = {i: pod for i, job in self._jobs.items() if not job and (pod := self._source(plan.moves[i]))}
        if not wanted:
            return []
        steps: list[Step] = []
        if not any(self._jobs.values()):
            moves, nodes = plural(len(plan.moves), "pod"), plural(len(plan.holds), "node")
            steps.append(Record(self._group, "Defragmenting", f"Holding {nodes} for it, and moving {moves}."))
        for index, source in wanted.items():
            move = plan.moves[index]
            steps += note_move(source, self._store, self._first.created)
            steps.append(Create(PodMigrationJob, manifests.job(plan, index)))
            steps += [
                Record(pod, "Defragmenting", manifests.reason(plan, other))
                for other in plan.moved_with(move)
                if (pod := self._source(other))
            ]
        return steps

    def _source(self, move: Move) -> Pod | None:
        pod = self._store[Pod].get(move.key)
        return pod if pod and pod.uid == move.uid and runs(pod) else None


def release(holds: list[Reservation], jobs: list[PodMigrationJob]) -> list[Step]:
    """A job that may have evicted its pod goes on, since the replacement needs the room that it reserved."""
    aborted = {"phase": "Aborted", "message": "Defragment no longer needs this move."}
    return [
        *(patch_status(job, aborted) for job in jobs if not job.evicting),
        *(Delete(hold) for hold in holds if not hold.terminating),
    ]
