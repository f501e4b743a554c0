"""Nodes become rows of the columns."""

from collections.abc import Callable, Sequence

from pumice.api.kubernetes.node import Node
from pumice.api.quantity import add
from pumice.scheduler.intake.news import News
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import PROMISED, STARTED, Status, Task

Filter = Callable[[Task], Sequence[Refusal]]

_ON_A_NODE = STARTED | {Status.RELEASING}


def put_node(state: State, news: News, name: str, node: Node | None, filters: Filter) -> None:
    if node and state.node_selector and state.node_selector.isdisjoint(node.labels.items()):
        node = None
    if not node:
        for task in list(state.nodes.tasks[state.nodes.row(name)]):
            if task.status in PROMISED or task.status is Status.PLACED:
                state.move(task, Status.ABSENT if task.status is Status.VACANT else Status.PENDING)
    row = state.nodes.row(name)
    # A placed pod waits for an extender or for volumes, and no filter would see it again before its bind.
    edited = node and (old := state.nodes.objects[row]) and (old.labels, old.spec) != (node.labels, node.spec)
    before = {task: _objections(task, filters) for task in _placed(state, row)} if edited else {}
    if state.nodes.put(name, node):
        state.cards.put(row, node)
        for task in [task for task, known in before.items() if _objections(task, filters) - known]:
            state.move(task, Status.PENDING)
        review_excess(state, news, row)
        news.everything = True


def _placed(state: State, row: int) -> list[Task]:
    return [task for task in state.nodes.tasks[row] if task.status is Status.PLACED]


def _objections(task: Task, filters: Filter) -> set[str]:
    """Only new ones count, since a placed pod is in its own way: it has taken its host port, say."""
    return {refusal.reason for refusal in filters(task) if refusal.nodes[task.node]}


def review_excess(state: State, news: News, row: int) -> None:
    """A node may shrink below its pods, and a pod may name a node that has no room."""
    nodes = state.nodes
    tasks = nodes.tasks[row] if nodes.objects[row] else {}
    taken = total_request(t for t in tasks if t.status in _ON_A_NODE and not isinstance(t.pod, StandIn))
    over = {name: n - int(nodes.allocatable[name][row]) for name, n in taken.items()}
    news.everything |= nodes.note_excess(row, {name: n for name, n in over.items() if n > 0})
    for task in _placed(state, row):
        request = task.shape.request
        if all(taken.get(name, 0) + n <= nodes.allocatable[name].item(row) for name, n in request.items()):
            add(taken, request)
        else:
            state.move(task, Status.PENDING)
