"""Chooses the tasks that must go together, asks their queue, and places all of them or none."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from pumice.api.quantity import Resources, add
from pumice.scheduler.placing.arranger import Arranger
from pumice.scheduler.placing.order import by_shape, largest_first, leaders_first, mixed, size_of
from pumice.scheduler.placing.placer import Fit, Placer, RoomFor
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.reservations.charges import net_request
from pumice.scheduler.state.gangs import Gang, total_request
from pumice.scheduler.state.plan import Plan
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.tiers import Tiers

Spots = list[tuple[Task, int]]
"""Tasks, each with the row of its node."""


@dataclass(frozen=True, slots=True)
class Miss:
    """A batch that could not be placed."""

    blocker: Blocker
    batch: list[Task]


class Placement:
    def __init__(self, state: State, tiers: Tiers) -> None:
        self.state = state
        self.tiers = tiers
        self.plan = Plan(state)
        self.placer = Placer(state, tiers)
        self._arranger = Arranger(state, self.plan, self.placer)

    def pending(self, gang: Gang) -> list[Task]:
        if len(tasks := gang.having(Status.PENDING)) > 1:
            tasks.sort(key=self.tiers.task_key)
        if gang.sub_groups.by_key:
            # A sub-group that has lost a member wastes what it has, so the replacement goes first.
            short = self.tiers.grouping.short_sub_group
            tasks.sort(key=lambda task: not ((found := short(task)) and found.counted))
        return tasks

    def likeness(self, task: Task) -> Hashable:
        """Equal for pending tasks of which one's miss speaks for the others."""
        if short := self.tiers.grouping.short_sub_group(task):
            shapes = Counter(map(self.kind, short.pending))
            return short.lacking, frozenset(shapes.items())
        return self.kind(task)

    def kind(self, task: Task) -> Hashable:
        """Equal for tasks that the same nodes would take: a shape, and the selectors that match."""
        selections = self.state.neighbours.matching(task.pod)
        reserved = self.placer.access.kind(task)
        if task.shape.spec.resource_claims:
            reserved = reserved, self.state.devices.kind(task)
        tied = self.placer.domains.kind(task)
        if selections or reserved or tied:
            return task.shape, frozenset(selections), reserved, tied
        return task.shape

    def charge(self, batch: Sequence[Task]) -> Resources:
        """What the batch would add to its queue's usage at best. Reserved room is charged already."""
        rooms = self.state.rooms
        return net_request(batch, ((task, rooms.open_to(task)) for task in batch if rooms.by_uid))

    def _exact_charge(self, batch: list[Task], fit: Fit) -> Resources:
        """An owner that its Reservation's node refuses pays in full, and only a trial shows that."""
        rooms, nodes = self.state.rooms, self.state.nodes
        if not rooms.by_uid or not any(map(self.placer.access.special, batch)):
            return total_request(batch)
        with self.plan.attempt():
            self._arranger.place(batch, fit, placed := list[Task]())
            found = set(placed)
            choices = [(task, [room]) for task in placed if (room := rooms.drawn_on(task))]
            adopted = {
                owner: None
                for task in placed
                if (own := rooms.by_uid.get(task.pod.uid))
                for owner in rooms.adoptable(own, nodes.tasks[task.node])
                if own.pays_for(owner.gang)
            }
        # One that found no node is not the queue's to refuse.
        choices += [(task, rooms.open_to(task)) for task in batch if task not in found]
        add(request := net_request(batch, choices), total_request(adopted), -1)
        return {name: amount for name, amount in request.items() if amount > 0} | {"pods": len(batch)}

    def place(self, gang: Gang, candidates: Sequence[Task]) -> list[Task] | Miss:
        """Place the gang's next batch, leaving its tasks PLACED."""
        outcome = self._attempt(gang, candidates, Fit.BEST)
        if isinstance(outcome, Miss) and not self.tiers.grouping.ready(gang) and mixed(candidates):
            # The scores may have spent a node that only another member could use, or smaller members may do.
            smallest_first = by_shape(candidates, lambda task: size_of(task, self.state.nodes))
            packed = self._attempt(gang, smallest_first, Fit.TIGHT)
            return outcome if isinstance(packed, Miss) else packed
        return outcome

    def pipeline(self, gang: Gang, candidates: Sequence[Task]) -> list[Task]:
        """Promise the gang's next batch the room that terminating pods will leave, if that is enough."""
        with self.state.neighbours.once_terminated():
            outcome = self._attempt(gang, candidates, Fit.SOON)
        return [] if isinstance(outcome, Miss) else outcome

    def fits(self, batch: list[Task]) -> bool:
        """Whether the nodes have room for all of it, whatever the quotas."""
        with self.plan.attempt():
            return self._arranger.place(batch, Fit.BEST, []) is None

    def occupy(self, spots: Spots, status: Status) -> bool:
        """Put tasks on given nodes as PLACED or PIPELINED. It may stop half way: call it in an attempt."""
        for task, row in spots:
            if not self.placer.takes(task, row, soon=status is Status.PIPELINED):
                return False
            self.plan.move(task, status, row)
        return True

    def release(self, gang: Gang) -> None:
        """Give back whatever room is kept for the gang, so that it can be planned afresh."""
        for task in gang.having(Status.PIPELINED):
            self.plan.move(task, Status.PENDING)
        for vacancy in gang.having(Status.VACANT):
            self.plan.move(vacancy, Status.ABSENT)
        for stand_in in hold.stand_ins if (hold := gang.hold) else ():
            self.plan.move(stand_in, Status.ABSENT)

    def in_order(self, batch: Sequence[Task]) -> list[Task]:
        return leaders_first(largest_first(batch, self.state.nodes), self.state.neighbours)

    def _attempt(self, gang: Gang, candidates: Sequence[Task], fit: Fit) -> list[Task] | Miss:
        grouping = self.tiers.grouping
        was_ready = grouping.ready(gang)
        first = batch = grouping.batch(gang, candidates)
        placed: list[Task] = []
        stuck: list[Task] = []
        over: Blocker | None = None
        alike = not mixed(first) if was_ready else not (mixed(candidates) or gang.sub_groups.by_key)
        with self.plan.attempt() as attempt:
            while batch:
                request = self._exact_charge(batch, fit)
                if len(request) > 1 and (limit := self.tiers.limit_gang(gang, request)):
                    over = over or limit
                    if was_ready or not (member := next(filter(grouping.short_sub_group, batch), None)):
                        break
                    # A smaller sub-group may be within the limit.
                    candidates = self._unlike(member, candidates)
                    batch = grouping.batch(gang, candidates)
                    continue
                if (task := self._arranger.place(batch, fit, placed)) is None:
                    attempt.keep()
                    return placed
                stuck.append(task)
                if was_ready:
                    break
                # A gang with pods to spare may still make its minimum without the likes of this one.
                self._take_back_short_sub_groups(placed)
                candidates = self._unlike(task, candidates)
                if len(stuck) > 2 and len(stuck).bit_count() == 1:
                    # Pods with their own claims are all unlike, so now and then rule them out in one pass.
                    candidates = [c for c in candidates if self.placer.best_node(c, fit) is not None]
                batch = grouping.batch(gang, candidates)
            arrivals_help = any(r.arrivals_help for task in stuck for r in self.placer.filter(task))
            arrivals_help |= gang.reserves and any(map(self.placer.access.confinement, stuck))
        if over:
            # The condition speaks of one batch, and another may do.
            choice = gang.sub_groups.by_key or (not alike and len(first) < len(candidates))
            return Miss(replace(over, until=None) if choice else over, first)
        until = RoomFor(self.placer, stuck[0].shape, len(first)) if alike and stuck else None
        if any(map(self.placer.access.kind, first)):
            until = None  # It does not count reserved room.
        return Miss(Blocker(Reason.UNSCHEDULABLE, until=until, arrivals_help=arrivals_help), first)

    def _take_back_short_sub_groups(self, placed: list[Task]) -> None:
        for task in placed:
            if self.tiers.grouping.short_sub_group(task):
                self.plan.move(task, Status.PENDING)
        placed[:] = [task for task in placed if task.status is not Status.PENDING]

    def _unlike(self, stuck: Task, candidates: Sequence[Task]) -> list[Task]:
        likeness, short = self.likeness(stuck), self.tiers.grouping.short_sub_group
        units = {task: short(task) or task for task in candidates if task.status is Status.PENDING}
        samples = {unit: task for task, unit in units.items()}
        unlike = {unit for unit, task in samples.items() if self.likeness(task) != likeness}
        return [task for task, unit in units.items() if unit in unlike]
