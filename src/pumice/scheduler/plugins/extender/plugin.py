"""The plugin: which verbs are asked about a placed gang, and in what order."""

from collections import deque
from collections.abc import Sequence
from typing import ClassVar

from pumice.runtime.errands import Errand
from pumice.scheduler.binding.clearance import can_start
from pumice.scheduler.eviction.terms import Claim, Veto
from pumice.scheduler.placing.placement import Miss, Placement
from pumice.scheduler.plugins.extender.admission import Admission
from pumice.scheduler.plugins.extender.allocations import Allocations
from pumice.scheduler.plugins.extender.arguments import SWITCH_OF, ExtenderArguments, Verb
from pumice.scheduler.plugins.extender.caller import Caller, Failed
from pumice.scheduler.plugins.extender.choice import Choice, entangled
from pumice.scheduler.plugins.extender.payloads import EMBEDDED, Payloads
from pumice.scheduler.plugins.extender.replies import OverusedReply, ReadyReply
from pumice.scheduler.plugins.extender.sessions import Sessions
from pumice.scheduler.plugins.extender.victims import VERBS, Victims
from pumice.scheduler.protocols import Plugin, Vote
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task

_POD_VERBS = (Verb.PREDICATE, Verb.PRIORITIZE, Verb.ALLOCATE, Verb.DEALLOCATE)
_MOST_PERIODS = 8


class Extender(Plugin):
    """Ask your own HTTP service. A verb without a path is never called."""

    arguments_type = ExtenderArguments
    clearance_order: ClassVar[int] = 10
    votes_last = True

    def __init__(self, arguments: ExtenderArguments, state: State) -> None:
        super().__init__(arguments, state)
        state.embedded += EMBEDDED
        self._managed = arguments.managed_resources
        self._caller = caller = Caller(arguments, state.errands, self._switched_on)
        self._payloads = payloads = Payloads(state, self._tentative)
        self._sessions = sessions = Sessions(state, caller, payloads)
        self._allocations = Allocations(state, caller, payloads, sessions)
        self._victims = Victims(caller, payloads, sessions)
        self._admission = Admission(state, caller, payloads, sessions, self._refuse)

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        return self._admission.vote(gang)

    def admitted(self, gang: Gang) -> None:
        gang.refusals = 0
        if gang.group and self._caller.has(Verb.ENQUEUED):
            self.state.errands.start(self._admission.announce(gang, gang.group))

    def must_clear(self, gang: Gang, tasks: Sequence[Task]) -> bool:
        return self._caller.has(Verb.READY) or self._asks_queue(tasks) or any(map(self._asks_pod, tasks))

    def clear(self, gang: Gang, tasks: Sequence[Task], placement: Placement) -> Errand[Blocker | None]:
        since, line, refused = self.state.errands.now, list(tasks), None
        if gang.refusals and self._caller.has(Verb.READY):
            line += self._place_rest(gang, tasks, placement)
        try:
            yield from self._allocations.await_predecessors()
            with (yield from self._sessions.join()) as failed:
                why = failed.message if failed else (yield from self._overuse(gang, tasks, since))
                if not why and any(map(self._asks_pod, line)):
                    with (yield from self._allocations.turns.take()):
                        yield from self._allocations.undo(line, since)
                        refused = yield from self._choose_nodes(gang, line, placement, since)
                        if not can_start(gang, placement):
                            self._release(gang)
                        yield from self._undo_released(line, since)
                if not why and can_start(gang, placement):
                    why = yield from self._ready(gang, since)
                if why:
                    self._release(gang)
                yield from self._undo_released(line, since)
        finally:
            self._allocations.watch(line)
        if why := why or refused:
            return self._refuse(gang, why)
        gang.refusals = 0
        return None

    def clear_victims(self, claim: Claim, victims: Sequence[Task]) -> Errand[dict[Task, Veto] | Blocker]:
        evictors = [task for task in claim.batch if self._manages(task)]
        if not evictors or not self._caller.has(VERBS[claim.rule]):
            return {}
        answer = yield from self._victims.ask(claim, evictors, victims, self.state.errands.now)
        return self._refuse(claim.gang, answer.message) if isinstance(answer, Failed) else answer

    def _place_rest(self, gang: Gang, tasks: Sequence[Task], placement: Placement) -> list[Task]:
        """A cycle places only so many pods, and the extender may have said no for want of the others."""
        kinds = {task.shape.best_effort for task in tasks}
        rest = deque(task for task in placement.pending(gang) if task.shape.best_effort in kinds)
        placed: list[Task] = []
        while rest and not isinstance(more := placement.place(gang, rest), Miss):
            placed += more
            while rest and rest[0].status is not Status.PENDING:
                rest.popleft()
        return placed

    def _overuse(self, gang: Gang, tasks: Sequence[Task], since: float) -> Errand[str | None]:
        caller, queue = self._caller, gang.queue
        if not self._asks_queue(tasks) or not queue.object:
            return None
        body = {"queue": self._payloads.queue(queue, queue.object)}
        reply = yield from caller.ask(Verb.OVERUSED, lambda: body, OverusedReply, since)
        if isinstance(reply, Failed):
            return None if caller.ignorable else reply.message
        return f'{caller.name} finds queue "{queue.name}" overused.' if reply.overused else None

    def _choose_nodes(
        self, gang: Gang, line: list[Task], placement: Placement, since: float
    ) -> Errand[str | None]:
        """Returns the first refusal. Spare pods that take the place of refused ones join the line."""
        caller, first = self._caller, None
        if not any(map(entangled, line)):
            line.sort(key=lambda task: not self._asks_pod(task))
        for position, task in enumerate(line, 1):
            if task.status is not Status.PLACED or not self._asks_pod(task):
                continue
            why = None
            if caller.has(Verb.PREDICATE, Verb.PRIORITIZE):
                why = yield from Choice(
                    task, line[position:], placement, caller, self._payloads, since
                ).make()
            if not why and task.status is Status.PLACED:
                why = yield from self._allocations.make(task, since)
            if why and task.status is Status.PLACED:
                first = first or why
                self.state.move(task, Status.PENDING)
                yield from self._allocations.undo([task], since)
                if not placement.tiers.grouping.ready(gang):
                    tried = set(line)
                    spares = placement.place(gang, [t for t in placement.pending(gang) if t not in tried])
                    if isinstance(spares, Miss):
                        break
                    line += spares
        return first

    def _ready(self, gang: Gang, since: float) -> Errand[str | None]:
        caller, group = self._caller, gang.group
        if any(map(self._tentative, gang.having(Status.PLACED))):
            self._release(gang)
        elif group and caller.has(Verb.READY):
            shown = _placed(gang)
            reply = yield from caller.ask(
                Verb.READY, lambda: {"job": self._payloads.job(gang, gang.group or group)}, ReadyReply, since
            )
            if isinstance(reply, Failed):
                return None if caller.ignorable else reply.message
            if not reply.status:
                return f"{caller.name} says that the job is not ready ({Verb.READY})."
            if _placed(gang) != shown:
                self._release(gang)  # The yes was for another placement.
        return None

    def _release(self, gang: Gang) -> None:
        for task in gang.having(Status.PLACED):
            self.state.move(task, Status.PENDING)

    def _undo_released(self, line: list[Task], since: float) -> Errand[None]:
        yield from self._allocations.undo((task for task in line if task.status is not Status.PLACED), since)

    def _refuse(self, gang: Gang, why: str) -> Blocker:
        periods = min(2 ** min(gang.refusals, _MOST_PERIODS), _MOST_PERIODS)
        gang.refusals += 1
        return Blocker(
            Reason.EXTENDER, why, Never(), retry_at=self.state.errands.now + periods * self.state.period
        )

    def _switched_on(self, verb: Verb) -> bool:
        return self.switches.get(SWITCH_OF.get(verb, ""), True)

    def _asks_queue(self, tasks: Sequence[Task]) -> bool:
        return self._caller.has(Verb.OVERUSED) and not all(task.shape.best_effort for task in tasks)

    def _asks_pod(self, task: Task) -> bool:
        return self._caller.has(*_POD_VERBS) and self._manages(task)

    def _manages(self, task: Task) -> bool:
        """Limits count too, since the API server fills in a pod's requests from them."""
        spec = task.pod.spec
        return not self._managed or any(
            not self._managed.isdisjoint(c.resources.requests) for c in spec.containers + spec.init_containers
        )

    def _tentative(self, task: Task) -> bool:
        return task.status is Status.PLACED and task not in self._allocations.nodes and self._asks_pod(task)


def _placed(gang: Gang) -> dict[Task, int]:
    return {task: task.node for task in gang.having(Status.PLACED)}
