"""What rules a gang or a pod out before any node or quota is looked at."""

from collections.abc import Iterator

from pumice.api import keys
from pumice.api.koordinator.coscheduling import gang_name
from pumice.scheduler.reasons import Blocker, Never, Reason
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.rooms import UNCHARGED
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.waiting.unsupported import unsupported_in_pod


def gang_obstacle(gang: Gang) -> Blocker | None:
    return next(gang_obstacles(gang), None)


def queue_obstacle(gang: Gang, state: State) -> Blocker | None:
    """A queue that has lost its place in the tree still replaces the members of what it runs."""
    fault = None if gang.whole else state.fault(gang.queue)
    return Blocker(Reason.INVALID, fault, Never()) if fault else None


def gang_obstacles(gang: Gang) -> Iterator[Blocker]:
    group, queue = gang.group, gang.queue
    if not gang.name:
        message = f"The pod has no {keys.GROUP_NAME} annotation; Pumice's controllers add one if they run."
        if any(gang_name(task.pod) for task in gang.having(*gang.tasks)):
            message = f"The pod has not joined its gang yet. If that lasts, {keys.PROBLEM} on it says why."
        yield Blocker(Reason.GROUP_MISSING, message, Never())
        return
    if not group or group.terminating:
        yield Blocker(Reason.GROUP_MISSING, f'PodGroup "{gang.name}" does not exist.', Never())
        return
    if not queue.name:
        message = f'Namespace "{group.namespace}", which may name the queue, has not been seen yet.'
        yield Blocker(Reason.QUEUE_MISSING, message, Never())
    elif not queue.object and not (gang.reserves and queue.name == UNCHARGED):
        yield Blocker(Reason.QUEUE_MISSING, f'Queue "{queue.name}" does not exist.', Never())
    for problem in filter(None, (gang.problem, queue.problem)):
        yield Blocker(Reason.INVALID, problem, Never())
    # Closing a queue leaves running work alone, and that includes replacing its members.
    if queue.object and not queue.object.open and not gang.whole:
        yield Blocker(Reason.QUEUE_CLOSED, f'Queue "{queue.name}" is {queue.object.status.state}.', Never())


def too_big(gang: Gang, state: State) -> bool:
    """Whether its `minResources` exceed the whole cluster, or the capability of its queue or one above."""
    queue, above = state.queues.get(gang.queue.name), []
    while queue and queue.object and queue not in above:
        above.append(queue)
        queue = state.queues.get(queue.object.spec.parent)
    for name, amount in gang.min_resources.items():
        if amount > state.nodes.total.get(name, 0):
            return True
        for queue in above:
            if amount > queue.capability.get(name, amount):
                return True
    return False


def pod_obstacle(task: Task) -> Blocker | None:
    """None for a gated pod too: the API server has already said so on it."""
    if task.pod.spec.scheduling_gates:
        return None
    if task.shape.problem:
        return Blocker(Reason.INVALID, task.shape.problem)
    lacking = unsupported_in_pod(task.shape)
    return Blocker(Reason.UNSUPPORTED, lacking) if lacking else None
