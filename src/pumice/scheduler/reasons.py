"""Why something waits: blockers for gangs, refusals for nodes, and kube-scheduler's sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from itertools import groupby
from typing import Protocol

import numpy as np

from pumice.api.quantity import format_quantity
from pumice.scheduler.state.nodes import Mask, Nodes

_USAGE = re.compile(r"\S+(?= \S+ is (?:in use|admitted))")


class Reason(StrEnum):
    """The reason of a `PodScheduled=False` condition."""

    UNSCHEDULABLE = "Unschedulable"
    """More nodes would help. Autoscalers act on this one alone."""
    UNRESOLVABLE = "Unresolvable"
    """No node would take the pod, and neither would a new one: a claim is missing, say."""
    QUOTA = "QuotaExceeded"
    QUEUE_MISSING = "QueueNotFound"
    QUEUE_CLOSED = "QueueClosed"
    GROUP_MISSING = "PodGroupNotFound"
    TOO_FEW = "NotEnoughTasks"
    NONE_LEFT = "PodDeleted"
    """Only on a PodGroup's `Scheduled` condition: the gang ran, and must be whole anew."""
    UNSUPPORTED = "Unsupported"
    INVALID = "Invalid"
    EXTENDER = "BlockedByExtender"
    ERROR = "SchedulerError"


class Condition(Protocol):
    """A cheap test that must pass before a gang is worth another try. Equal ones are asked once."""

    def met(self) -> bool: ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Never:
    """No pod's coming or going helps: only a change to the gang, a queue or a node."""

    def met(self) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class Blocker:
    """What stands in a gang's way."""

    reason: Reason
    message: str = ""
    """Whole sentences. Empty if nodes alone are the cause; those are counted when it is reported."""
    until: Condition | None = None
    """Asked whenever room or quota is freed. Without one, the gang is tried each time."""
    arrivals_help: bool = False
    """A pod that lands somewhere may lift it, as with pod affinity."""
    retry_at: float | None = None
    no_eviction: str = ""
    """Whole sentences on why nothing is evicted for the gang."""


AWAITING_ROOM = Blocker(Reason.UNSCHEDULABLE, "Room is held for it while terminating pods leave.")
AWAITING_VICTIMS = Blocker(Reason.UNSCHEDULABLE, "Room is held for it while evicted pods leave.")


class Stage(IntEnum):
    """kube-scheduler's order of filters. A node is counted under the first stage that refuses it."""

    PRE_FILTER = auto()
    """A verdict on the pod, before any node is looked at. The first one is all that is said."""
    NODE_NAMES = auto()
    """Nodes that a pod's affinity rules out by name are not looked at."""
    CORDON = auto()
    TAINTS = auto()
    NODE_AFFINITY = auto()
    REVOCABLE_ZONE = auto()
    NODE_GROUP = auto()
    GANG_DOMAIN = auto()
    SUB_GROUP_DOMAIN = auto()
    PORTS = auto()
    RESOURCES = auto()
    VOLUME_RESTRICTIONS = auto()
    VOLUME_LIMITS = auto()
    VOLUME_BINDING = auto()
    VOLUME_ZONE = auto()
    SPREAD = auto()
    POD_AFFINITY = auto()
    POD_ANTI_AFFINITY = auto()
    EXISTING_ANTI_AFFINITY = auto()
    CARDS = auto()
    CARD_ROOM = auto()
    DEVICES = auto()
    ALLOCATED_DEVICES = auto()
    NUMA = auto()
    NUMA_ROOM = auto()
    GROUP_LIMITS = auto()
    """The queue is at its limit in every node group that it may use."""
    HELD = auto()
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    """Follows a count, as in `3 node(s) were unschedulable`."""
    nodes: Mask
    """True for the nodes that are refused."""
    stage: Stage = Stage.OTHER
    arrivals_help: bool = False
    failure: str = ""
    """A sentence, if the filter broke and so refuses every node."""
    verdict: Reason = Reason.UNRESOLVABLE
    """The pod's reason, if this refusal would hold on any node."""


def pre_filter(reason: str, nodes: Nodes) -> Refusal:
    return Refusal(reason, nodes.present, Stage.PRE_FILTER)


def no_node_sentence(nodes: Nodes, refusals: Iterable[Refusal]) -> str | None:
    """What kube-scheduler says when no node passes, or None if one does."""
    if not nodes.count:
        return "no nodes available to schedule pods"
    passing = nodes.present.copy()
    counts = Counter[str]()
    for _, stage in groupby(sorted(refusals, key=lambda r: r.stage), lambda r: r.stage):
        reached = passing.copy()
        for refusal in stage:
            if refusal.stage is Stage.PRE_FILTER:
                return f"0/{nodes.count} nodes are available: {refusal.reason}."
            if refusal.stage is Stage.OTHER:
                reached = passing  # Each is a filter of its own.
            counts[refusal.reason] += int(np.count_nonzero(reached & refusal.nodes))
            passing &= ~refusal.nodes
    if passing.any():
        return None
    causes = sorted(f"{count} {reason}" for reason, count in counts.items() if count)
    return f"0/{nodes.count} nodes are available: {', '.join(causes)}."


def same_but_for_usage(old: str, new: str) -> bool:
    """How much others use changes with every pod, which is not worth a write on all that wait."""
    return old == new or _USAGE.sub("", old) == _USAGE.sub("", new)


def amount_of(name: str, amounts: Mapping[str, int]) -> str:
    """Such as `8 nvidia.com/gpu`."""
    return f"{format_quantity(name, amounts.get(name, 0))} {name}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
