from typing import Annotated

from msgspec import Meta, field

from pumice.scheduler.protocols import Arguments, Plugin, Vote
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State


class OvercommitArguments(Arguments, frozen=True):
    factor: Annotated[float, Meta(ge=1, le=1e6)] = field(default=1.2, name="overcommit-factor")


class Overcommit(Plugin):
    """Admit only a little more than the cluster can run, so that few pods wait."""

    arguments_type = OvercommitArguments

    def __init__(self, arguments: OvercommitArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._factor = arguments.factor

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        nodes, unmet = self.state.nodes, self.state.claims.unmet
        for name, amount in sorted(gang.min_resources.items()):
            taken = nodes.total_used.get(name, 0) + unmet.get(name, 0) - gang.allocated.get(name, 0)
            if taken + amount > nodes.total.get(name, 0) * self._factor:
                return Blocker(
                    Reason.UNSCHEDULABLE,
                    f"Not admitted: it needs {amount_of(name, gang.min_resources)}, the cluster has "
                    f"{amount_of(name, nodes.total)}, and {amount_of(name, {name: max(taken, 0)})} "
                    f"is in use or admitted (overcommit-factor {self._factor:g}).",
                )
        return Vote.PERMIT
