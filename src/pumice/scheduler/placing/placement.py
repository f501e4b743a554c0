"""Places the tasks that must go together: all of them, or none."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from pumice.api.quantity import Resources, add
from pumice.scheduler.placing.placer import Fit, Placer, RoomFor
from pumice.scheduler.placing.series import affine_to, homes
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.reservations.charges import net_request
from pumice.scheduler.state.gangs import Gang, dominant_share, total_request
from pumice.scheduler.state.plan import Plan
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.tiers import Tiers
from pumice.scheduler.topology import search
from pumice.scheduler.topology.domains import Tie

Spots = list[tuple[Task, int]]
"""Tasks, each with the row of its node."""
_Place = Callable[[list[Task], Fit, list[Task]], Task | None]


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
            self._place_each(batch, fit, placed := list[Task]())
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
        if isinstance(outcome, Miss) and not self.tiers.grouping.ready(gang) and _mixed(candidates):
            # The scores may have spent a node that only another member could use, or smaller members may do.
            packed = self._attempt(gang, sorted(candidates, key=self._size), Fit.TIGHT)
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
            return self._place_each(batch, Fit.BEST, []) is None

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

    def largest_first(self, batch: Sequence[Task]) -> list[Task]:
        """So that the order of tasks does not decide whether a gang fits."""
        return _by_shape(batch, lambda task: -self._size(task))

    def in_order(self, batch: Sequence[Task]) -> list[Task]:
        return self._leaders_first(self.largest_first(batch))

    def _leaders_first(self, tasks: list[Task]) -> list[Task]:
        """A series chooses its domain before other members can, and a pod with affinity follows its like."""
        founds = self.state.neighbours.founds_series
        return _by_shape(tasks, lambda task: 0 if not affine_to(task) else -1 if founds(task) else 1)

    def _attempt(self, gang: Gang, candidates: Sequence[Task], fit: Fit) -> list[Task] | Miss:
        grouping = self.tiers.grouping
        was_ready = grouping.ready(gang)
        first = batch = grouping.batch(gang, candidates)
        placed: list[Task] = []
        stuck: list[Task] = []
        over: Blocker | None = None
        alike = not _mixed(first) if was_ready else not (_mixed(candidates) or gang.sub_groups.by_key)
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
                if (task := self._place_each(batch, fit, placed)) is None:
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

    def _place_each(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Returns the first task that found no node."""
        domains = self.placer.domains
        if not (batch and domains.governs(batch[0])):
            return self._place_members(batch, fit, placed)
        tie = next((tie for tie in domains.ties(batch[0]) if not tie.unit.part), None)
        return self._place_close(tie, self._place_parts, batch, fit, placed)

    def _place_parts(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Sub-groups choose their domains, the largest first, before other members scatter the room."""
        parts: dict[Tie | None, list[Task]] = {}
        for task in batch:
            tie = next((tie for tie in self.placer.domains.ties(task) if tie.unit.part), None)
            parts.setdefault(tie, []).append(task)

        def turn(tie: Tie | None) -> tuple[bool, bool, float]:
            size = dominant_share(total_request(parts[tie]), self.state.nodes.total)
            return any(map(affine_to, parts[tie])), not tie or tie.limit is None, -size

        for tie in sorted(parts, key=turn):
            if stuck := self._place_close(tie, self._place_members, parts[tie], fit, placed):
                return stuck
        return None

    def _place_close(
        self, tie: Tie | None, place: _Place, tasks: list[Task], fit: Fit, placed: list[Task]
    ) -> Task | None:
        for home in search.homes(self.placer, tie, tasks, fit) if tie else ():
            with home, self.plan.attempt() as attempt:
                if not place(tasks, fit, []):
                    attempt.keep()
                    placed += tasks
                    return None
        # A soft tie may span the cluster. The filters still keep a hard one, and show who is left over.
        return place(tasks, fit, placed)

    def _place_members(self, batch: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        ordered = self.largest_first(batch) if len(batch) > 1 else batch
        if fit is Fit.TIGHT:
            ordered = _by_shape(ordered, lambda task: int(self.placer.feasible(task).sum()))
        if not any(map(affine_to, ordered)):
            return self._place_in_turn(ordered, fit, placed)
        by_selector: dict[Hashable, list[Task]] = {}
        for task in self._leaders_first(ordered):
            by_selector.setdefault(affine_to(task), []).append(task)
        waiting = list(by_selector.values())
        while waiting:
            # Members may be affine to members that come later, so go round until nothing more is placed.
            misses = [
                (tasks, stuck) for tasks in waiting if (stuck := self._place_series(tasks, fit, placed))
            ]
            if len(misses) == len(waiting):
                # What fits of them stays, for a gang that has pods to spare.
                return self._place_in_turn([task for tasks in waiting for task in tasks], fit, placed)
            waiting = [tasks for tasks, _ in misses]
        return None

    def _place_series(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        """Place all or none of some tasks that have the same affinity, in another domain if need be."""
        neighbours, selector = self.state.neighbours, affine_to(tasks[0])
        stuck = self._place_all(tasks, fit, placed)
        if not (stuck and selector and neighbours.founds_series(tasks[0])):
            return stuck
        for home in homes(tasks, self.placer, fit):
            neighbours.homes[selector] = home
            try:
                if not self._place_all(tasks, fit, placed):
                    return None
            finally:
                del neighbours.homes[selector]
        return stuck

    def _place_all(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        with self.plan.attempt() as attempt:
            if not (stuck := self._place_in_turn(tasks, fit, [])):
                attempt.keep()
                placed += tasks
        return stuck

    def _place_in_turn(self, tasks: list[Task], fit: Fit, placed: list[Task]) -> Task | None:
        status = Status.PIPELINED if fit is Fit.SOON else Status.PLACED
        for task in tasks:
            if (node := self.placer.best_node(task, fit)) is None:
                return task
            self.plan.move(task, status, node)
            placed.append(task)
        return None

    def _size(self, task: Task) -> float:
        return dominant_share(task.shape.request, self.state.nodes.total)


def _mixed(tasks: Sequence[Task]) -> bool:
    return any(task.shape is not tasks[0].shape for task in tasks)


def _by_shape(tasks: Sequence[Task], key: Callable[[Task], float]) -> list[Task]:
    """Sort stably, asking for the key once for each shape."""
    keys = {shape: key(task) for shape, task in {task.shape: task for task in tasks}.items()}
    return sorted(tasks, key=lambda task: keys[task.shape])
