"""One member of a job, with what the cluster shows of it now."""

from dataclasses import dataclass

from msgspec.structs import replace

from pumice.api import keys
from pumice.api.effects import ConfirmGone, Effect
from pumice.api.koordinator.migration import Member, Plan, PodMigrationJob
from pumice.api.koordinator.reservation import Reservation
from pumice.api.koordinator.reservation_use import ignores_reservations, restricted_to, usable_by
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.meta import Key, Reference, key_of
from pumice.api.quantity import parse_resources
from pumice.controllers.migration.node_rules import welcomes
from pumice.controllers.migration.progress import FORBIDDEN, Progress
from pumice.controllers.migration.reservations import maker_of
from pumice.runtime.store import Store

TAKEN = "Reservation is already bound by another Pod"


@dataclass(frozen=True, slots=True)
class Move:
    member: Member
    key: Key
    source: Pod | None
    """The pod of the stored UID, until it is gone."""
    namesake: Pod | None
    reservation: Reservation | None

    @staticmethod
    def of(job: PodMigrationJob, plan: Plan, member: Member, store: Store) -> "Move":
        pod = store[Pod].get(key := key_of(plan.namespace, member.name))
        source, namesake = (pod, None) if pod and pod.uid == member.uid else (None, pod)
        found, ref = store[Reservation].get(member.reservation), job.spec.reservation_options.reservation_ref
        if found and member.generated and maker_of(found)[1] != job.uid:
            found = None
        if found and ref and ref.name == found.name and ref.uid not in ("", found.uid):
            found = None
        return Move(member, key, source, namesake, found)

    @property
    def staying(self) -> Pod | None:
        """The source, until it is told to stop."""
        return self.source if self.source and not self.source.terminating else None

    @property
    def target(self) -> str:
        return self.reservation.status.node_name if self.reservation else ""

    @property
    def consumed(self) -> bool:
        found = self.reservation
        return bool(found and (found.phase == "Succeeded" or found.status.current_owners))

    @property
    def successor(self) -> Reference | None:
        owners = self.reservation.status.current_owners if self.reservation else ()
        for owner in owners:
            its_own = not self.member.keeps_name or key_of(owner.namespace, owner.name) == self.key
            if its_own and owner.uid != self.member.uid:
                return owner
        return None

    def lost(self, job: PodMigrationJob, progress: Progress) -> list[Effect]:
        """Fails the job if the Reservation is gone, or will never hold room."""
        name, found = self.member.reservation, self.reservation
        if not found or (found.terminating and not self.consumed):
            ref = job.spec.reservation_options.reservation_ref
            # A user's may be newer than the cache. The job's own has been seen already.
            wanted = Reservation.named("", name, ref.uid if ref else "")
            unseen = [] if found or self.member.generated else [ConfirmGone(wanted)]
            message = f'Abort job caused by missing Reservation "/{name}"'
            return [*unseen, *progress.fail("MissingReservation", message)]
        if found.phase == "Failed":
            return progress.fail("ReservationExpired", "Reservation expired", quietly=True)
        placed = found.condition("Scheduled")
        if placed and placed.reason in ("Invalid", "Unsupported"):
            return progress.fail("Unschedulable", placed.message, quietly=True)
        return []

    def unsafe(self, store: Store, progress: Progress, *, shared: bool = False) -> list[Effect]:
        """Fails the job unless the replacement could use the Reservation, which has been placed.

        With `shared`, another member's replacement may have taken this one and left its own.
        """
        pod, found = self.source, self.reservation
        assert pod and found
        if self.target == pod.spec.node_name:
            # Koordinator's exact message, misspelling included, so that what matches it still does.
            message = f'Scheduler assignes the Reservation "{found.name}" on the same node as the Pod'
            return progress.fail(FORBIDDEN, message)
        if self.consumed:
            return [] if shared and not self.member.keeps_name else progress.fail(FORBIDDEN, TAKEN)
        if not (node := store[Node].get(self.target)):
            gone = progress.fail("ReservationExpired", "Reservation expired", quietly=True)
            return [ConfirmGone(Node.named("", self.target)), *gone]
        if why := self._useless(pod, found, node):
            message = f'The replacement of Pod "{pod.key}" could not use Reservation "{found.name}": {why}'
            return progress.fail(FORBIDDEN, message)
        return []

    def _useless(self, pod: Pod, found: Reservation, node: Node) -> str:
        name = pod.name if self.member.keeps_name else ""
        heir = replace(pod, metadata=replace(pod.metadata, name=name, uid=""))
        if self.member.generated:
            found = replace(found, spec=replace(found.spec, unschedulable=False))
        request, reserved = pod_requests(pod.spec), parse_resources(found.status.allocatable)
        if ignores_reservations(pod):
            return f"the Pod has the label {keys.RESERVATION_IGNORED}"
        if reserved and reserved.keys().isdisjoint(request):
            return "it reserves nothing that the Pod requests"
        if not found.owned_by(heir):
            return "it would not be among the owners"
        if not usable_by(found, heir, request, reserved, node.labels):
            return "it is unschedulable" if found.spec.unschedulable else "the Pod asks for another"
        if any(request.get(name, 0) > reserved[name] for name in restricted_to(found, reserved)):
            return "it is Restricted, and too small"
        return "" if welcomes(pod, node) else f'node "{node.name}" does not take the Pod'
