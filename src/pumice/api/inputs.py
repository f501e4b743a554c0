"""What a driver tells the core about the cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pumice.api.effects import Result
from pumice.api.meta import Document, Kind, Object


@dataclass(slots=True)
class Seen:
    """A watch event. For a deletion, `object` is the final state."""

    kind: Kind
    object: Object
    deleted: bool = False
    document: Document | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Listed:
    """A complete, consistent list. Whatever it lacks is gone."""

    kind: Kind
    objects: Sequence[Object]
    version: int


Input = Seen | Listed | Result
