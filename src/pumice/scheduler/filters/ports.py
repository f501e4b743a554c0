"""NodePorts: a host port serves one pod for each address and protocol."""

import numpy as np

from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.census import Census
from pumice.scheduler.state.neighbours import ON_NODE
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Status, Task
from pumice.scheduler.state.terms import ANY_ADDRESS


class Ports:
    def __init__(self, state: State) -> None:
        self._state = state
        self._taken: dict[tuple[str, int], dict[str, Census]] = {}

    def track(self, task: Task, sign: int) -> None:
        if task.status not in ON_NODE:
            return
        for protocol, port, address in task.shape.ports:
            by_address = self._taken.setdefault((protocol, port), {})
            if address not in by_address:
                by_address[address] = Census(self._state.nodes)
            by_address[address].add(task.node, sign, task.status is Status.RELEASING)
            if not by_address[address]:
                del by_address[address]
                if not by_address:
                    del self._taken[protocol, port]

    def filter(self, task: Task) -> list[Refusal]:
        clashes = [
            census
            for protocol, port, wanted in task.shape.ports
            for address, census in self._taken.get((protocol, port), {}).items()
            if address == wanted or ANY_ADDRESS in (address, wanted)
        ]
        if not clashes:
            return []
        hosts = self._state.nodes.grouped("name", lambda node: node.name)
        taken = np.logical_or.reduce(
            [census.by(hosts, self._state.neighbours.soon) > 0 for census in clashes]
        )
        return [
            Refusal(
                "node(s) didn't have free ports for the requested pod ports", taken[hosts.codes], Stage.PORTS
            )
        ]
