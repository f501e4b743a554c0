"""Pods become tasks, each with its status and node."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.scheduler.binding.late_binds import take_back
from pumice.scheduler.intake.groups import gang_of
from pumice.scheduler.intake.news import News
from pumice.scheduler.intake.nodes import review_excess
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import NOWHERE, STARTED, Status, Task
from pumice.scheduler.waiting.unsupported import unsupported_in_pod

_PHASES = {"Running": Status.RUNNING, "Succeeded": Status.SUCCEEDED, "Failed": Status.FAILED}
_UNBOUND = (Status.PLACED, Status.PIPELINED)


def put_pod(state: State, news: News, pod: Pod, gone: bool = False) -> None:
    task = state.tasks.get(pod.uid)
    bound = bool(pod.spec.node_name)
    if gone or not (bound or (pod.spec.scheduler_name in state.scheduler_names and not pod.terminating)):
        if task:
            task.pod = pod
            _move(state, news, task, Status.ABSENT, NOWHERE, ended=pod.status.phase == "Succeeded")
            del state.tasks[pod.uid]
        return
    shape, gang = state.shapes.of(pod), gang_of(state, pod)
    role = pod.annotations.get(keys.TASK_SPEC) or pod.labels.get(keys.TASK_SPEC, "")
    status, node = _position(state, pod, shape, gang, task)
    if not task:
        task = state.tasks[pod.uid] = Task(pod, shape, gang, role)
    elif (task.shape, task.gang, task.role, task.pod.labels) != (shape, gang, role, pod.labels):
        # Every total that counted the old pod must let go of it first.
        _move(state, news, task, Status.ABSENT, NOWHERE, ended=True)
        task.shape, task.gang, task.role = shape, gang, role
    if task.status is Status.ABSENT:
        task.sub_group = gang.sub_groups.key_for(pod.labels) if gang else None
    earlier, task.pod = task.pod, pod
    misbooked = task.seat and state.cards.misbooked(task)
    if (task.status, task.node) != (status, node) or misbooked:
        unexpected = task.status not in STARTED or task.node != node or misbooked
        _move(state, news, task, status, node, ended=status is Status.SUCCEEDED)
        if task.seat and unexpected and not earlier.spec.node_name and state.cards.overbooked(task):
            state.errands.start(take_back(task, state))


def _position(
    state: State, pod: Pod, shape: Shape, gang: Gang | None, task: Task | None
) -> tuple[Status, int]:
    if pod.finished:
        return _PHASES[pod.status.phase], NOWHERE
    if pod.spec.node_name:
        # A victim counts as leaving from the moment that it is chosen.
        leaving = pod.terminating or (task and task.status is Status.RELEASING)
        status = Status.RELEASING if leaving else _PHASES.get(pod.status.phase, Status.BOUND)
        return status, state.nodes.row(pod.spec.node_name)
    planned = task and task.status in _UNBOUND and task.gang is gang
    # An extender may label a placed pod, and its yes is for that very node.
    if task and planned and task.shape is not shape:
        planned = task.status is Status.PLACED and task.pod.spec == pod.spec
    planned = planned and task and state.neighbours.reads_alike(task.pod, pod)
    if task and (planned or task.status in STARTED):
        return task.status, task.node  # The watch is behind the scheduler.
    blocked = pod.spec.scheduling_gates or shape.problem or unsupported_in_pod(shape)
    return Status.BLOCKED if blocked else Status.PENDING, NOWHERE


def _overfills(task: Task, nodes: Nodes) -> bool:
    row = task.node
    # A node that is listed after its pods is reviewed when it comes.
    for name in task.shape.request if nodes.objects[row] else ():
        if nodes.used[name].item(row) > nodes.allocatable[name].item(row):
            return True
    return False


def _move(state: State, news: News, task: Task, status: Status, node: int, ended: bool) -> None:
    before, left = task.status, task.node
    state.move(task, status, node)
    progressed = before in STARTED and status in STARTED and left == node
    if not progressed:
        news.freed |= before is not Status.ABSENT
        news.arrived |= node != NOWHERE
        nodes = state.nodes
        if left in nodes.excess:
            review_excess(state, news, left)
        if node != NOWHERE and _overfills(task, nodes):
            review_excess(state, news, node)
    if left not in (NOWHERE, node):
        news.emptied.add(left)
    if gang := task.gang:
        news.gangs[gang] = None
        if not progressed:
            news.retry[gang] = None
        if before in STARTED and status not in STARTED and not ended:
            news.lost.append((task, left))
