"""Brings the books in line with what the watches show."""

from typing import Any

from pumice.api.kubernetes.namespace import Namespace
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.cards import Sharing
from pumice.api.volcano.numa import Numatopology
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.api.volcano.topology import HyperNode
from pumice.runtime.store import Change
from pumice.scheduler.intake.groups import put_group, review_namespace, review_priorities
from pumice.scheduler.intake.news import News
from pumice.scheduler.intake.nodes import Filter, put_node
from pumice.scheduler.intake.pods import put_pod
from pumice.scheduler.intake.queues import put_queue
from pumice.scheduler.intake.storage import STORAGE_KINDS, observe_storage
from pumice.scheduler.state.state import State


class Intake:
    kinds = (Node, HyperNode, Numatopology, Namespace, PriorityClass, Queue, *STORAGE_KINDS, PodGroup, Pod)

    def __init__(self, state: State) -> None:
        self._state = state
        self.news = News()
        self.filters: Filter = lambda task: ()

    def observe(self, change: Change[Any]) -> None:
        state, news = self._state, self.news
        match change.latest:
            case Pod() as pod:
                put_pod(state, news, pod, gone=change.new is None)
            case PodGroup() as group:
                put_group(state, news, group.key, change.new)
            case Node() as node:
                put_node(state, news, node.name, change.new, self.filters)
            case Queue() as queue:
                put_queue(state, news, queue.name, change.new)
            case Namespace() as namespace:
                review_namespace(state, news, namespace.name)
                if not (change.old and change.new and change.old.labels == change.new.labels):
                    news.everything |= state.neighbours.relabel(namespace.name)
            case PriorityClass():
                review_priorities(state, news)
            case HyperNode() if not (change.old and change.new and change.old.spec == change.new.spec):
                state.nodes.rewire()
                news.everything = True
            case Numatopology() as topology if state.aligns_numa and topology.name in state.nodes.row_of:
                state.nodes.touch(state.nodes.row(topology.name))
                news.freed = True
            case _:
                observe_storage(state, news, change)

    def tell_apart_by(self, site_keys: list[str]) -> None:
        """Give the pods that await a node the shapes that these labels and annotations call for."""
        if site_keys != self._state.shapes.site_keys:
            self._state.shapes.site_keys = site_keys
            for task in [task for task in self._state.tasks.values() if not task.pod.spec.node_name]:
                put_pod(self._state, self.news, task.pod)

    def share_cards(self, sharing: Sharing | None) -> None:
        """Let the pods that share cards in this way be placed, and no others that share cards."""
        if sharing is not self._state.shapes.sharing:
            self._state.shapes.sharing = sharing
            for task in [task for task in self._state.tasks.values() if task.shape.ask]:
                put_pod(self._state, self.news, task.pod)
