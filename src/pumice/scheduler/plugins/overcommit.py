from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, field

from pumice.api.quantity import Resources, add
from pumice.scheduler.protocols import Arguments, Plugin, Vote
from pumice.scheduler.reasons import Blocker, Reason, amount_of
from pumice.scheduler.state.claims import Bid
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.state import State


class OvercommitArguments(Arguments, frozen=True):
    factor: Annotated[float, Meta(ge=1, le=1e6)] = field(default=1.2, name="overcommit-factor")
    """What is used, admitted and asked for must fit the cluster's total times this."""


class Overcommit(Plugin):
    """Admit only a little more than the cluster can run, so that few pods wait."""

    arguments_type = OvercommitArguments
    votes_by_bid = True

    def __init__(self, arguments: OvercommitArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._factor = arguments.factor

    def vote_admission(self, gang: Gang) -> Vote | Blocker:
        bid = Bid.of(gang, gang.reserved)
        if not (excess := self.excess(bid, gang.allocated)):
            return Vote.PERMIT
        name, taken = excess
        return Blocker(
            Reason.UNSCHEDULABLE,
            f"Not admitted: it needs {amount_of(name, dict(bid.amounts))}, the cluster has "
            f"{amount_of(name, self.state.nodes.total)}, and {amount_of(name, {name: max(taken, 0)})} "
            f"is in use or admitted (overcommit-factor {self._factor:g}).",
            None if gang.allocated else _Fits(self, bid),
        )

    def excess(self, bid: Bid, held: Resources) -> tuple[str, int] | None:
        """The first resource that is short, and how much of it is taken by those that would not make way."""
        state, nodes, unmet = self.state, self.state.nodes, self.state.claims.unmet
        evictable = None
        for name, amount in bid.amounts:
            taken = nodes.total_used.get(name, 0) + unmet.get(name, 0) - held.get(name, 0)
            most = nodes.total.get(name, 0) * self._factor - amount
            if taken > most:
                if evictable is None:
                    evictable = state.claims.preemptible(bid, state.actions).load
                    add(evictable, state.quotas.reclaimable(bid) if state.quotas else {})
                if (taken := taken - evictable.get(name, 0)) > most:
                    return name, taken
        return None


@dataclass(frozen=True, slots=True)
class _Fits:
    plugin: Overcommit
    bid: Bid

    def met(self) -> bool:
        return self.plugin.excess(self.bid, {}) is None
