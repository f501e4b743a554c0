"""NodeVolumeLimits: a node attaches only so many volumes of each CSI driver."""

from collections.abc import Iterator

import numpy as np

from pumice.api.kubernetes.storage import CSINode
from pumice.scheduler.reasons import Refusal, Stage
from pumice.scheduler.state.nodes import Amounts
from pumice.scheduler.state.shapes import Shape
from pumice.scheduler.state.state import State

_UNLIMITED = 2**62


class AttachLimits:
    def __init__(self, state: State) -> None:
        self._state = state
        self._epochs = (-1, -1)
        self._limits: dict[str, Amounts] = {}

    def filter(self, shape: Shape) -> Iterator[Refusal]:
        nodes, storage, limits = self._state.nodes, self._state.storage, self._by_driver()
        added: dict[str, Amounts] = {}
        for attachment in storage.attachments(shape):
            if attachment.driver in limits:
                new = np.ones(len(nodes), np.int64)
                rows = storage.attached_on.get(attachment, ())
                new[np.fromiter(rows, np.intp, len(rows))] = 0
                added[attachment.driver] = added.get(attachment.driver, 0) + new
        over = [(new > 0) & (nodes.attached[driver] + new > limits[driver]) for driver, new in added.items()]
        if over:
            yield Refusal("node(s) exceed max volume count", np.logical_or.reduce(over), Stage.VOLUME_LIMITS)

    def _by_driver(self) -> dict[str, Amounts]:
        nodes = self._state.nodes
        if self._epochs != (epochs := (nodes.epoch, self._state.storage.limits_epoch)):
            self._epochs, self._limits = epochs, {}
            for name, found in self._state.store[CSINode].items():
                for driver in found.spec.drivers or ():
                    if driver.allocatable.count is not None and name in nodes.row_of:
                        if driver.name not in self._limits:
                            self._limits[driver.name] = np.full(len(nodes), _UNLIMITED)
                        self._limits[driver.name][nodes.row_of[name]] = driver.allocatable.count
        return self._limits
