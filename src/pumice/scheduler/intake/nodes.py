"""Nodes become rows of the columns."""

from pumice.api.kubernetes.node import Node, NodeSpec
from pumice.scheduler.intake.news import News
from pumice.scheduler.state.gangs import total_request
from pumice.scheduler.state.rooms import StandIn
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import PROMISED, STARTED, Status

_ON_A_NODE = STARTED | {Status.RELEASING}


def put_node(state: State, news: News, name: str, node: Node | None) -> None:
    if node and state.node_selector and state.node_selector.isdisjoint(node.labels.items()):
        node = None
    if not node:
        for task in list(state.nodes.tasks[state.nodes.row(name)]):
            if task.status in PROMISED or task.status is Status.PLACED:
                state.move(task, Status.ABSENT if task.status is Status.VACANT else Status.PENDING)
    row = state.nodes.row(name)
    if node and (old := state.nodes.objects[row]) and _newly_repels(old.spec, node.spec):
        # They wait for an extender or for volumes, and no filter would see them again before their binds.
        for task in [task for task in state.nodes.tasks[row] if task.status is Status.PLACED]:
            state.move(task, Status.PENDING)
    if state.nodes.put(name, node):
        state.cards.put(row, node)
        review_excess(state, news, row)
        news.everything = True


def _newly_repels(old: NodeSpec, new: NodeSpec) -> bool:
    return new.unschedulable > old.unschedulable or any(taint not in old.taints for taint in new.taints)


def review_excess(state: State, news: News, row: int) -> None:
    """A node may shrink below its pods, and a pod may name a node that has no room."""
    nodes = state.nodes
    tasks = nodes.tasks[row] if nodes.objects[row] else {}
    bound = (t for t in tasks if t.status in _ON_A_NODE and not isinstance(t.pod, StandIn))
    over = {name: n - int(nodes.allocatable[name][row]) for name, n in total_request(bound).items()}
    news.everything |= nodes.note_excess(row, {name: n for name, n in over.items() if n > 0})
