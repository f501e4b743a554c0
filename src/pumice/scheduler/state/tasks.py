"""A task is a pod as the scheduler sees it."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.cards import Share
from pumice.scheduler.state.shapes import Shape

if TYPE_CHECKING:
    from pumice.scheduler.state.gangs import Gang

NOWHERE = -1


class Status(IntEnum):
    ABSENT = 0
    """Not on the books."""
    BLOCKED = auto()
    """Cannot be placed as it is: it is gated, invalid, or needs what Pumice lacks."""
    PENDING = auto()
    PLACED = auto()
    """Has a node and its room, but no Binding yet."""
    PIPELINED = auto()
    """Is promised room that may still be occupied."""
    BINDING = auto()
    BOUND = auto()
    RUNNING = auto()
    RELEASING = auto()
    """Terminating: its room is as good as free."""
    SUCCEEDED = auto()
    FAILED = auto()
    VACANT = auto()
    """Not a pod, but the room that a lost member left, kept for its replacement."""
    RESERVED = auto()
    """Has passed the queue gate and has no node. Only while that gate decides about others."""


STARTED = frozenset({Status.BINDING, Status.BOUND, Status.RUNNING})
PROMISED = frozenset({Status.PIPELINED, Status.VACANT})
UNBOUND = PROMISED | {Status.PLACED}
STAYING = STARTED | {Status.PLACED}
OCCUPYING = STAYING | {Status.RELEASING}
"""Takes room on a node now."""
CHARGED = STARTED | UNBOUND | {Status.RESERVED}
"""Counts against a queue."""
DEMANDING = CHARGED | {Status.PENDING}
COUNTED = STARTED | {Status.PLACED, Status.PIPELINED, Status.RESERVED, Status.SUCCEEDED}
"""Counts towards a gang's minimum."""


@dataclass(frozen=True, slots=True)
class Transition:
    """What a change of status means. A number is 1 if the task enters that set, and -1 if it leaves."""

    counted: int
    charged: int
    unbound: int
    demanding: int
    stays: bool
    """It is a step from placed towards running, which leaves a node as full as it was."""
    binds: bool


TRANSITIONS = [
    [
        Transition(
            counted=(after in COUNTED) - (before in COUNTED),
            charged=(after in CHARGED) - (before in CHARGED),
            unbound=(after in UNBOUND) - (before in UNBOUND),
            demanding=(after in DEMANDING) - (before in DEMANDING),
            stays=before in STAYING and after in STAYING,
            binds=after is Status.BINDING,
        )
        for after in Status
    ]
    for before in Status
]
"""By the status before, and then the one after."""


class SubGroupKey(NamedTuple):
    policy: int
    """The position in `subGroupPolicy`."""
    values: tuple[str, ...]


class Seat(NamedTuple):
    """The shared cards that a task took when it came to a node with a status."""

    row: int
    status: Status
    shares: tuple[Share, ...]


@dataclass(slots=True, eq=False)
class Task:
    pod: Pod
    shape: Shape
    gang: "Gang | None"
    """None for another scheduler's pod."""
    role: str = ""
    status: Status = Status.ABSENT
    node: int = NOWHERE
    """The node's row in the columns."""
    sub_group: SubGroupKey | None = None
    notes: dict[str, str] | None = None
    """Annotations for its Binding to carry."""
    seat: Seat | None = None
    """Outlasts a move off the node, so that moving back gives the same cards."""
    reservation: str = ""
    """The UID of the Reservation that it was last meant to draw on."""
    stranger_to: tuple[int, Pod] | None = None
    """The ledger's epoch and the pod, when it was last seen to own no Reservation."""
