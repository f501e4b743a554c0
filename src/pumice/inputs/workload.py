"""Everything that a simulation starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pumice.api.meta import Json
from pumice.core import Options
from pumice.inputs.objects import read_objects


@dataclass(slots=True)
class Workload:
    documents: list[Json]
    """Ready for `ApiServer.apply`."""
    taken_at: float | None = None
    """A snapshot's time."""
    options: Options | None = None
    """A snapshot's published configuration."""
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as the kinds that were skipped."""


def read_workload(paths: Sequence[str]) -> Workload:
    return Workload([found.document for found in read_objects(paths)])
