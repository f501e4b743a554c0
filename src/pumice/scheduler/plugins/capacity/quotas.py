"""What each queue deserves, and how much of it is taken."""

from collections.abc import Callable
from functools import partial

from pumice.api.quantity import Resources
from pumice.scheduler.plugins.capacity.tree import Rollup, Tree
from pumice.scheduler.plugins.ceilings import Ceilings, allocated
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.state import State


class Quotas:
    """Holds until a queue or a node changes."""

    def __init__(self, state: State, tree: Tree) -> None:
        self.tree = tree
        self.ceilings = Ceilings(state, tree.parents)
        self._deserved: dict[QueueState, Resources] = {}
        self._devices = {name for queue in tree.parents for name in queue.deserved if "/" in name}
        claims = state.claims

        def load(queue: QueueState) -> Resources:
            return claims.account(queue).load

        self.used = Rollup(tree, claims, allocated)
        self.claimed = Rollup(tree, claims, claims.of)
        self.load = Rollup(tree, claims, load)
        self.borrowed_claims = Rollup(tree, claims, partial(self._borrowed, claims.of))
        self.borrowed_load = Rollup(tree, claims, partial(self._borrowed, load))
        rollups = (self.used, self.claimed, self.load, self.borrowed_claims, self.borrowed_load)
        claims.followers = [rollup.stale for rollup in rollups]

    def deserved(self, queue: QueueState) -> Resources:
        """A queue is judged by these resources alone. It deserves none of a device that only others name."""
        if (deserved := self._deserved.get(queue)) is None:
            deserved = self._deserved[queue] = dict.fromkeys(sorted(self._devices), 0)
            for name, amount in queue.deserved.items():
                if amount and name != "pods":
                    deserved[name] = min(amount, self.ceilings.of(queue, name))
            for name, amount in self.ceilings.guarantee(queue).items():
                deserved[name] = max(deserved.get(name, 0), amount)
        return deserved

    def share(self, queue: QueueState, taken: Resources) -> float:
        deserved = self.deserved(queue)
        if not any(deserved.values()):
            return 1.0
        return max(taken.get(name, 0) / most if most else name in taken for name, most in deserved.items())

    def covers(self, queue: QueueState, taken: Resources, request: Resources) -> bool:
        """Whether the queue deserves something that is requested, and stays within all that it deserves."""
        deserved = self.deserved(queue)
        judged = [name for name in request if name in deserved]
        return bool(judged) and all(taken.get(name, 0) + request[name] <= deserved[name] for name in judged)

    def excess(self, queue: QueueState) -> set[str]:
        """The resources of which it uses more than it deserves."""
        used = self.used(queue)
        return {name for name, most in self.deserved(queue).items() if used.get(name, 0) > most}

    def _borrowed(self, usage: Callable[[QueueState], Resources], queue: QueueState) -> Resources:
        if not (queue.object and queue.object.spec.reclaimable and (taken := usage(queue))):
            return {}
        deserved = self.deserved(queue)
        return {name: n - deserved.get(name, 0) for name, n in taken.items() if n > deserved.get(name, 0)}
