"""The steps of a started job. Each is read from the stored status, so a restart resumes where it was."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Create, Effect, Failure, Patch, Together
from pumice.api.koordinator.migration import Plan, PodMigrationJob
from pumice.api.koordinator.reservation_use import allocated_uid
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Object, Reference, key_of
from pumice.api.patches import as_json
from pumice.controllers.children import BATCH, refused_create
from pumice.controllers.migration import reservations
from pumice.controllers.migration.eviction import Evictor, subject
from pumice.controllers.migration.members import group_of
from pumice.controllers.migration.move import TAKEN, Move
from pumice.controllers.migration.progress import FORBIDDEN, INVALID, Outcome, Progress
from pumice.controllers.migration.room import rival_for_room
from pumice.controllers.migration.start import missing_pod
from pumice.runtime.store import Store


@dataclass(frozen=True, slots=True)
class Steps:
    store: Store
    evictor: Evictor
    job: PodMigrationJob
    plan: Plan
    moves: Sequence[Move]
    progress: Progress
    now: float
    failure: Failure | None

    def next(self) -> list[Effect]:
        first = self.moves[0].member
        if self.job.phase != "Running":
            return self.progress.write(phase="Running")
        if not first.reservation:
            steps = [self._find_pods, self._evict, self._end_evicted]
        elif not first.node:
            steps = [self._find_pods, self._end_assigned, self._create, self._place, self._await_assignment]
        else:
            steps = [self._find_pods, self._create, self._place, self._evict, self._land, self._end_ready]
        return next(outcome for step in steps if (outcome := step()) is not None)

    def _find_pods(self) -> Outcome:
        if self.job.evicting and not all(move.staying for move in self.moves):
            return None
        # Nothing replaces a pod that has completed. One that fails may be obeying a soft eviction.
        over = ("Succeeded",) if self.job.evicting else ("Succeeded", "Failed")
        for move in self.moves:
            if not move.staying or (move.staying.status.phase in over and move.member.reservation):
                return missing_pod(move.key, self.progress)
        return None

    def _create(self) -> Outcome:
        if self.progress.reached("ReservationCreated"):
            return None
        if absent := [move for move in self.moves if move.member.generated and not move.reservation]:
            try:
                creates = Together([self._creation(move) for move in islice(absent, BATCH)])
            except ValueError as error:
                return self.progress.fail(INVALID, f"Abort job caused by invalid spec: {error}")
            refusal, reason = refused_create(self.failure), "FailedCreateReservation"
            told = self.progress.wait("ReservationCreated", reason, refusal, reason) if refusal else []
            return [*told, creates]
        if not (found := self.moves[0].reservation):
            return self.moves[0].lost(self.job, self.progress)
        ref = self.job.spec.reservation_options.reservation_ref
        if not ref or (ref.name, ref.uid) != (found.name, found.uid):
            options = {"reservationRef": _reference(found)}
            return [Patch(self.job, {"spec": {"reservationOptions": options}}, guarded=True)]
        verb = "Successfully create" if self.moves[0].member.generated else "Use"
        return self.progress.reach("ReservationCreated", f'{verb} Reservation "{found.name}"')

    def _creation(self, move: Move) -> Create:
        assert move.source
        group = group_of(move.source, self.store)
        queue = group.spec.queue if group else move.source.annotations.get(keys.QUEUE_ANNOTATION)
        return reservations.create(
            self.job, self.plan, move.member, move.source, queue or keys.DEFAULT_QUEUE, self.now
        )

    def _place(self) -> Outcome:
        """Passed anew before every try at evicting."""
        if self.progress.reached("ReservationBound"):
            return None
        if rival := rival_for_room(self.job, self.store):
            name = self.moves[0].member.reservation
            return self.progress.fail(
                FORBIDDEN, f'Reservation "{name}" is meant for PodMigrationJob "{rival.name}"'
            )
        intact = all(move.staying for move in self.moves)
        for move in self.moves:
            if failed := move.lost(self.job, self.progress):
                return failed
            at_stake = move.target and move.staying and move.member.node
            if at_stake and (failed := move.unsafe(self.store, self.progress, shared=not intact)):
                return failed
        for move in self.moves:
            assert move.reservation
            if move.reservation.phase in ("Pending", "Waiting") or not move.target:
                # A hold is on its node before its room is free.
                awaited = "Ready" if move.reservation.phase == "Waiting" else "Scheduled"
                if not (tried := move.reservation.condition(awaited)) or tried.status != "False":
                    return []
                return self.progress.wait(
                    "ReservationScheduled", "Unschedulable", tried.message, "Unschedulable"
                )
        first = self.moves[0]
        message = f'Assigned Reservation "{first.member.reservation}" to node "{first.target}"'
        return self.progress.reach("ReservationScheduled", message, nodeName=first.target)

    def _evict(self) -> Outcome:
        return self.evictor.evict(self.job, self.moves, self.now, self.failure)

    def _end_evicted(self) -> Outcome:
        return self.progress.succeed(f"{subject(self.moves)} has been evicted")

    def _land(self) -> Outcome:
        if self.progress.reached("ReservationBound"):
            return None
        waiting = False
        for move in self.moves:
            found, heir = move.reservation, move.namesake if move.member.keeps_name else None
            assert found
            if move.successor:
                continue
            if heir and heir.spec.node_name and allocated_uid(heir) != found.uid:
                where = f'on node "{heir.spec.node_name}", outside Reservation "{found.name}"'
                return self.progress.fail("ReservationUnused", f'Pod "{heir.key}" was placed {where}')
            if found.phase == "Succeeded" and found.status.current_owners:
                return self.progress.fail(FORBIDDEN, TAKEN)
            # One that is used up and names nobody had a consumer that has vanished.
            waiting |= found.phase != "Succeeded"
        if waiting or not self.job.condition("PodBoundReservation"):
            message = "Waiting for Pod bind Reservation"
            return self.progress.wait("PodBoundReservation", "WaitForPodBindReservation", message)
        successor = self.moves[0].successor
        return self.progress.bound(self._bound_message(successor), as_json(successor))

    def _end_ready(self) -> Outcome:
        first = self.job.status.pod_ref
        if not self.progress.reached("BoundPodReady"):
            vanished = []
            for ref in filter(None, (first, *(move.successor for move in self.moves[1:]))):
                pod = self.store[Pod].get(key_of(ref.namespace, ref.name))
                if not pod or pod.uid != ref.uid:
                    vanished.append(ConfirmGone(Pod.named(ref.namespace, ref.name, ref.uid)))
                elif not pod.ready and pod.status.phase != "Succeeded":
                    return self.progress.wait(
                        "BoundPodReady", "WaitForBoundPodReady", "Waiting for Bound Pod Ready"
                    )
            return [*vanished, *(self.progress.reach("BoundPodReady", "Bound Pod is ready") or ())]
        return self.progress.succeed(self._bound_message(first), "PodBoundReservation")

    def _bound_message(self, pod: Reference | None) -> str:
        key = key_of(pod.namespace, pod.name) if pod else ""
        return f'Bind Pod "{key}" in Reservation "{self.moves[0].member.reservation}"'

    def _end_assigned(self) -> Outcome:
        """A pod that had no node is not evicted: it owns the Reservation itself."""
        move = self.moves[0]
        if not (pod := move.source) or not (node := pod.spec.node_name):
            return None
        found = move.reservation
        if found and allocated_uid(pod) == found.uid and not (move.consumed or found.finished):
            return []
        message = f'Assign Pod "{pod.key}" to node "{node}"'
        return self.progress.succeed(message, "PodScheduled", nodeName=node, podRef=_reference(pod))

    def _await_assignment(self) -> Outcome:
        move = self.moves[0]
        assert move.source and move.reservation
        owners = {owner.uid for owner in move.reservation.status.current_owners}
        if move.reservation.phase == "Succeeded" and move.member.uid not in owners:
            return self.progress.fail(FORBIDDEN, TAKEN)
        tried = move.source.condition("PodScheduled")
        message = tried.message if tried and tried.message else "Waiting for Pod to be scheduled"
        return self.progress.wait("PodScheduled", "Unschedulable", message)


def _reference(found: Object) -> Json:
    return dict(as_json(found.as_reference()))
