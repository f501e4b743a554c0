"""What a site's own scheduler plugin is written against. All of it is public; see docs/plugins.md.

Amounts are integers: CPU in thousandths, memory in bytes. Views may gain fields, and lose none.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

__all__ = ["Gang", "Nodes", "Plugin", "Pod", "Queue"]


class Plugin:
    """Subclass this, name the class in the entry-point group `pumice.plugins`, and define any of:

        def filter(self, pod: Pod, nodes: Nodes)    # a bool for each node: true if the pod may go there
        def score(self, pod: Pod, nodes: Nodes)     # a number for each node: higher is better
        def order_pods(self, pod: Pod)              # a number or a tuple of numbers: lower goes first
        def order_gangs(self, gang: Gang)
        def order_queues(self, queue: Queue)

    The constructor's annotated parameters are the plugin's `arguments` in the scheduler configuration.
    """

    reason: str = ""
    """Follows the count of nodes that `filter` refused, as in `3 node(s) had too little GPU memory`."""
    reads: Collection[str] = ()
    """The keys of the pod's labels and annotations that `filter` reads. It is shown no others."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod:
    namespace: str
    queue: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    requests: Mapping[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Gang:
    """A PodGroup."""

    name: str
    namespace: str
    queue: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    priority: int
    min_member: int
    created: float
    """Seconds since 1970."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Queue:
    name: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    weight: int
    allocated: Mapping[str, int]


class Nodes(Protocol):
    """All nodes at once, for the length of one call. Every array has one entry a node, in the same order."""

    def __len__(self) -> int: ...

    @property
    def names(self) -> NDArray[np.str_]: ...

    def label(self, key: str, default: str = "") -> NDArray[np.str_]:
        """Each node's value of a label, or `default` where it has none."""

    def allocatable(self, resource: str) -> NDArray[np.int64]: ...

    def free(self, resource: str) -> NDArray[np.int64]:
        """Allocatable less what pods request, those of the gang that is being placed included."""
