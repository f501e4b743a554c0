"""A plan, as it is shown and as it is stored on its first Reservation."""

import msgspec

from pumice.api import keys
from pumice.api.koordinator.reservation import Reservation
from pumice.api.meta import Json, Key, Object, Struct, key_of

VERSION = 1
FIRST_HOLD = "pumice-defragment"
"""The name is the lock: there is one plan at a time, whoever makes it."""


class Move(Struct, frozen=True):
    namespace: str
    pod: str
    uid: str
    source: str
    target: str
    """Where it fitted when the plan was made. Its Reservation decides."""
    frees: dict[str, str]
    along_with: str = ""
    """The pod whose PodMigrationJob moves this one too, since their gang moves whole."""

    @property
    def key(self) -> Key:
        return key_of(self.namespace, self.pod)


class HeldNode(Struct, frozen=True):
    node: str
    pods: tuple[str, ...]
    """The members of the gang that will run there."""
    request: dict[str, str]


class Plan(Struct, frozen=True):
    version: int
    id: str
    namespace: str
    pod_group: str
    pod_group_uid: str
    scheduler_name: str
    timeout: str
    tolerations: tuple[Json, ...]
    holds: tuple[HeldNode, ...]
    moves: tuple[Move, ...]

    @property
    def gang(self) -> Key:
        return key_of(self.namespace, self.pod_group)

    @property
    def members(self) -> list[Key]:
        return [key_of(self.namespace, name) for held in self.holds for name in held.pods]

    def moved_with(self, move: Move) -> list[Move]:
        """It is among them."""
        return [m for m in self.moves if m.namespace == move.namespace and move.pod in (m.pod, m.along_with)]


class Outcome(Struct, frozen=True):
    started: bool
    message: str


STARTED = Outcome(True, "The gang has started.")


def plan_of(hold: Reservation) -> Plan | None:
    """None if it carries none that this version can read."""
    try:
        plan = msgspec.json.decode(hold.annotations.get(keys.DEFRAGMENT_PLAN, ""), type=Plan)
    except msgspec.DecodeError:
        return None
    return plan if plan.version == VERSION and plan.holds else None


def outcome_of(hold: Object) -> Outcome | None:
    try:
        return msgspec.json.decode(hold.annotations.get(keys.DEFRAGMENT_OUTCOME, ""), type=Outcome)
    except msgspec.DecodeError:
        return None


def plan_id(part: Object) -> str | None:
    """Of the plan that a Reservation or PodMigrationJob belongs to."""
    return part.labels.get(keys.DEFRAGMENT)
