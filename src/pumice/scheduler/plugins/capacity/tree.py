"""Where each queue stands, and sums over subtrees."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from pumice.api import keys
from pumice.api.quantity import Resources, add
from pumice.api.volcano.queue_tree import parent_of
from pumice.scheduler.state.claims import Claims
from pumice.scheduler.state.gangs import QueueState


class Tree:
    """Holds until a queue changes. Without a hierarchy, every queue is a leaf of a root with no limits."""

    def __init__(self, queues: Mapping[str, QueueState], hierarchical: bool) -> None:
        named = queues.get(keys.ROOT_QUEUE) if hierarchical else None
        self.root = named if named and named.object else QueueState(keys.ROOT_QUEUE)
        self.parents: dict[QueueState, QueueState] = {}
        """Of the queues that lead up to root, each after its parent."""
        self.faults: dict[QueueState, str] = {}
        """Why a queue does not."""
        self._lines: dict[QueueState, tuple[QueueState, ...]] = {self.root: (self.root,)}
        self._children: dict[str | None, list[QueueState]] = defaultdict(list)
        self._hierarchical = hierarchical
        existing = {name: queue for name, queue in queues.items() if queue.object and queue is not self.root}
        for queue in existing.values():
            parent_name = parent_of(queue.object) if queue.object and hierarchical else keys.ROOT_QUEUE
            self._children[parent_name].append(queue)
        reached = [self.root]
        for parent in reached:
            for queue in self._children[parent.name] if parent is self.root or hierarchical else ():
                self.parents[queue] = parent
                self._lines[queue] = (queue, *self._lines[parent])
                if not queue.problem:
                    reached.append(queue)
        for queue in existing.values():
            if queue not in self.parents:
                self.faults[queue] = f'Queue "{queue.name}" is cut off from root: {_break(queue, existing)}.'

    def line(self, queue: QueueState) -> tuple[QueueState, ...]:
        """The queue, then its ancestors. What a broken queue still runs counts against root."""
        return self._lines.get(queue) or (queue, self.root)

    def has_children(self, queue: QueueState) -> bool:
        return self._hierarchical and bool(self._children.get(queue.name))


def _break(queue: QueueState, existing: Mapping[str, QueueState]) -> str:
    seen = {queue}
    while True:
        name = (parent_of(queue.object) if queue.object else None) or ""
        if not (parent := existing.get(name)):
            return f'"{name}", the parent of "{queue.name}", does not exist'
        if parent in seen:
            return f'the parents of "{name}" form a cycle'
        if parent.problem:
            return f'its ancestor "{name}" is invalid'
        seen.add(queue := parent)


class Rollup:
    """Sums over subtrees. A change costs one walk up the tree, when a sum is next read."""

    def __init__(self, tree: Tree, claims: Claims, own: Callable[[QueueState], Resources]) -> None:
        self.stale = dict.fromkeys((tree.root, *tree.parents, *tree.faults))
        self._tree, self._claims, self._own = tree, claims, own
        self._booked: dict[QueueState, Resources] = {}
        self._sums: dict[QueueState, Resources] = defaultdict(dict)

    def __call__(self, queue: QueueState) -> Resources:
        self._claims.refresh()
        while self.stale:
            changed, _ = self.stale.popitem()
            own = dict(self._own(changed))
            add(change := dict(own), self._booked.pop(changed, {}), -1)
            if own:
                self._booked[changed] = own
            for above in self._tree.line(changed):
                add(self._sums[above], change)
        return self._sums.get(queue, {})
