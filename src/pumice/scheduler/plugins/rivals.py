"""What queues want under proportion, and what they would have to give up for a gang that asks to come in."""

import numpy as np

from pumice.api.quantity import Resources
from pumice.scheduler.plugins.ceilings import Ceilings
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import QueueState
from pumice.scheduler.state.nodes import Scores
from pumice.scheduler.state.state import State


class Rivals:
    """What the shares would be if a bid had pods. A Job has none, and so no demand, until it is admitted."""

    def __init__(self, state: State, ceilings: Ceilings) -> None:
        self._state, self._ceilings, self._demands = state, ceilings, demands_of(state)
        self._loads = {q: state.claims.account(q).load for q in state.queues.values() if q.object}
        self._rows = {queue: row for row, queue in enumerate(self._loads)}
        self._weights = np.array([queue.weight for queue in self._loads], np.float64)
        self._lends = np.array([bool(q.object and q.object.spec.reclaimable) for q in self._loads])
        self._columns: dict[str, Scores] = {}

    def surplus(self, bid: Bid) -> Resources:
        """What others would have above their shares, or nothing if the bid would be above its own."""
        if (row := self._rows.get(bid.queue)) is None:
            return {}
        surplus = {}
        for name, amount in bid.amounts:
            loads, floors, wants = self._column(name)
            need, total = loads[row] + amount, self._state.nodes.total.get(name, 0)
            # The level at which the queue's share, rounded up, is about to reach its need.
            level = 0 if need <= floors[row] or name == "pods" else (need - 1) / self._weights[row]
            shares = np.minimum(np.maximum(level * self._weights, floors), wants)
            if level and shares.sum() - shares[row] + need - 1 >= total:
                return {}
            above = np.maximum(loads - shares, 0) * self._lends
            surplus[name] = int(above.sum() - above[row])
        return surplus

    def _column(self, name: str) -> Scores:
        if name not in self._columns:
            ceilings, rows = self._ceilings, []
            for queue, load in self._loads.items():
                want = max(load.get(name, 0), self._demands.get(queue, {}).get(name, 0))
                floor = ceilings.guarantee(queue).get(name, 0)
                rows.append((load.get(name, 0), floor, min(want, ceilings.of(queue, name))))
            self._columns[name] = np.array(rows, np.float64).T
        return self._columns[name]


def demands_of(state: State) -> dict[QueueState, Resources]:
    """Without the pods that no node can hold."""
    demands = {queue: queue.demand for queue in state.queues.values() if queue.demand and queue.object}
    for queue, demand in demands.items():
        if stranded := state.claims.account(queue).stranded:
            left = {r: max(n - stranded.get(r, 0), queue.allocated.get(r, 0)) for r, n in demand.items()}
            demands[queue] = {name: amount for name, amount in left.items() if amount}
    return demands
