"""The most that a queue may have: its capability, and no more than others' guarantees leave."""

from pumice.api.quantity import Resources, add
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.state import State


class Ceilings:
    """Holds until a queue or a node changes."""

    def __init__(self, state: State) -> None:
        self._total = state.nodes.total
        self._guaranteed: Resources = {}
        for queue in state.queues.values():
            add(self._guaranteed, queue.guarantee)

    def of(self, queue: QueueState, name: str) -> int:
        unreserved = max(self._total.get(name, 0) - self._guaranteed.get(name, 0), 0)
        reachable = unreserved + queue.guarantee.get(name, 0)
        return min(reachable, queue.capability.get(name, reachable))

    def check(self, queue: QueueState, taken: Resources, request: Resources, state: str) -> Blocker | None:
        """Why `request` does not fit on top of what is `taken`. `state` says how that is taken."""
        after = {
            name: taken.get(name, 0) + amount for name, amount in sorted(request.items()) if name != "pods"
        }
        for name, amount in after.items():
            if amount > queue.capability.get(name, amount):
                has = f"has a capability of {amount_of(name, queue.capability)}"
                return over_limit(Reason.QUOTA, queue, has, name, taken, request, state)
        for name, amount in after.items():
            if amount > (ceiling := self.of(queue, name)):
                if self._guaranteed.get(name, 0) > queue.guarantee.get(name, 0):
                    has = f"can have {amount_of(name, {name: ceiling})} beside other queues' guarantees"
                else:
                    has = f"can have the cluster's {amount_of(name, self._total)}"
                return over_limit(Reason.UNSCHEDULABLE, queue, has, name, taken, request, state)
        return None


def over_limit(
    reason: Reason, queue: QueueState, has: str, name: str, taken: Resources, request: Resources, state: str
) -> Blocker:
    numbers = f"{amount_of(name, taken)} is {state}, and this needs {amount_of(name, request)}"
    return Blocker(reason, f'Queue "{queue.name}" {has}; {numbers}.')
