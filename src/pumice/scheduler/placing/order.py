"""The order in which the members of a batch choose their nodes."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

from pumice.scheduler.placing.series import affine_to
from pumice.scheduler.state.gangs import dominant_share
from pumice.scheduler.state.neighbours import Neighbours
from pumice.scheduler.state.nodes import Nodes
from pumice.scheduler.state.tasks import Task

_SHAPE = attrgetter("shape")


def size_of(task: Task, nodes: Nodes) -> float:
    return dominant_share(task.shape.request, nodes.total)


def largest_first(tasks: Sequence[Task], nodes: Nodes) -> list[Task]:
    """So that the order of tasks does not decide whether a gang fits."""
    return by_shape(tasks, lambda task: -size_of(task, nodes))


def leaders_first(tasks: Sequence[Task], neighbours: Neighbours) -> list[Task]:
    """A series chooses its domain before other members can, and a pod with affinity follows its like."""
    founds = neighbours.founds_series
    return by_shape(tasks, lambda task: 0 if not affine_to(task) else -1 if founds(task) else 1)


def by_shape(tasks: Sequence[Task], key: Callable[[Task], float]) -> list[Task]:
    """Sort stably, asking for the key once for each shape."""
    samples = {task.shape: task for task in tasks}
    if len(samples) < 2:
        return list(tasks)
    keys = {shape: key(task) for shape, task in samples.items()}
    return sorted(tasks, key=lambda task: keys[task.shape])


def mixed(tasks: Sequence[Task]) -> bool:
    return len(set(map(_SHAPE, tasks))) > 1


def runs(tasks: Sequence[Task]) -> list[list[Task]]:
    """Cut wherever the shape changes."""
    return [list(run) for _, run in groupby(tasks, _SHAPE)]
