"""The queue-admission scheduling gate, which hides pods from autoscalers until their queue has room."""

from collections import deque
from dataclasses import replace
from typing import Any

from pumice.api import keys
from pumice.api.effects import Effect, Failure, Patch, Record, Together
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.runtime.runner import Runner
from pumice.runtime.store import Change
from pumice.scheduler.action import Cycle
from pumice.scheduler.placing.placement import Placement
from pumice.scheduler.reasons import Blocker, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.waiting.unsupported import unsupported_in_pod

_AT_ONCE = 500
_LIFT = {"metadata": {"annotations": {keys.GATE_LIFTED: "1"}}, "spec": {"schedulingGates": None}}
"""The mark goes in the same write, so that a restarted scheduler counts the pod's room too."""


def at_the_gate(gang: Gang) -> list[Task]:
    """Those that nothing else holds back. A pod that waits for someone else's gate must take no quota."""
    return [
        task
        for task in gang.having(Status.BLOCKED)
        if _only_gate(task.pod) and not task.shape.problem and not unsupported_in_pod(task.shape)
    ]


def _only_gate(pod: Pod) -> bool:
    return [gate.name for gate in pod.spec.scheduling_gates] == [keys.QUEUE_GATE]


def _let_through(pod: Pod) -> bool:
    """The write that marks a pod also takes its last gate, so a mark beside a gate is not Pumice's."""
    return keys.GATE_LIFTED in pod.annotations and not (pod.spec.node_name or pod.spec.scheduling_gates)


class QueueGate:
    """Decides at the end of a cycle, and as a controller, keyed by gang, makes the writes."""

    kinds = ()

    def __init__(self, name: str, state: State) -> None:
        self.name = name
        self._state = state
        self._lifted = state.store.index(Pod, lambda pod: _let_through(pod) or None)
        self._lifting: dict[Key, list[Task]] = {}
        self.runner = Runner(self, state.store)

    def run(self, cycle: Cycle) -> None:
        placement = cycle.placement
        blocked = [gang for gang in cycle.gangs if Status.BLOCKED in gang.tasks]
        gangs = [gang for gang in blocked if gang.admitted and at_the_gate(gang)]
        if not gangs:
            return
        with placement.plan.attempt():
            begun = self._reserve(placement)
            lines: dict[Gang, deque[Task]] = {}
            for gang in gangs:
                if gated := at_the_gate(gang):
                    for task in gated:
                        placement.plan.move(task, Status.PENDING)
                    lines[gang] = deque(placement.pending(gang))

            def turn(gang: Gang) -> Gang | None:
                return gang if self._turn(cycle, gang, lines[gang]) else None

            # A crash may have left a gang half way through, and what it has is of no use without the rest.
            halves = [gang for gang in lines if gang in begun and not placement.tiers.grouping.ready(gang)]
            done = {gang for gang in halves if not turn(gang)}
            cycle.take_turns((gang for gang in lines if gang not in done), turn)

    def _reserve(self, placement: Placement) -> dict[Gang, None]:
        """Charge their queues for the pods that were let through and have no node yet."""
        tasks = [self._state.tasks.get(pod.uid) for pod in self._lifted[True].values()]
        tasks += [task for lifting in self._lifting.values() for task in lifting]
        gangs: dict[Gang, None] = {}
        for task in tasks:
            if task and task.gang and task.gang.group and task.status in (Status.PENDING, Status.BLOCKED):
                placement.plan.move(task, Status.RESERVED)
                gangs[task.gang] = None
        for gang in gangs:
            if not placement.tiers.grouping.ready(gang):  # Its other members never had the gate.
                for task in placement.tiers.grouping.batch(gang, placement.pending(gang)):
                    placement.plan.move(task, Status.RESERVED)
        return gangs

    def _turn(self, cycle: Cycle, gang: Gang, line: deque[Task]) -> bool:
        placement, tiers = cycle.placement, cycle.placement.tiers
        ready = tiers.grouping.ready(gang)
        while line and ready and not (line[0].status is Status.PENDING and _only_gate(line[0].pod)):
            line.popleft()
        if not (batch := tiers.grouping.batch(gang, line)):
            return False
        request = placement.charge(batch)
        if len(request) > 1 and (limit := tiers.limit_gang(gang, request)):
            _block(cycle, gang, limit)
            if ready:  # A pod of another size may still have room.
                others = [task for task in line if task.shape is not line[0].shape]
                line.clear()
                line += others
            return ready
        for task in batch:
            placement.plan.move(task, Status.RESERVED)
            if _only_gate(task.pod):
                self._lifting.setdefault(gang.key, []).append(task)
        self.runner.touch(gang.key)
        return True

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        return ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        lifting = self._lifting.pop(key, ())
        if not (tasks := [t for t in lifting if t.status is Status.BLOCKED and _only_gate(t.pod)]):
            return []
        self._lifting[key] = tasks
        # Nobody can add a gate to a pod that exists, so the patch needs no guard to spare others' gates.
        lift = Together([Patch(task.pod, _LIFT) for task in tasks[:_AT_ONCE]])
        if failure and not (failure.conflict or failure.in_doubt) and isinstance(failure.request, Patch):
            message = f"Cannot lift the gate {keys.QUEUE_GATE}: {failure.message}"
            return [Record(failure.request.target, "FailedScheduling", message, warning=True), lift]
        return [lift]


def _block(cycle: Cycle, gang: Gang, limit: Blocker) -> None:
    earlier = cycle.blockers.get(gang)
    if not earlier or earlier.reason is Reason.TOO_FEW:
        cycle.blockers[gang] = replace(limit, until=None)
    elif earlier.until:
        cycle.blockers[gang] = replace(earlier, until=None)
