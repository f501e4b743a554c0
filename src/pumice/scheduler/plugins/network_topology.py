from typing import Annotated

import numpy as np
from msgspec import Meta, field

from pumice.scheduler.plugins.resource_weights import check_weighed, resource_weights
from pumice.scheduler.protocols import Arguments, Plugin, Weight
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task
from pumice.scheduler.topology.domains import Domains, Settings, Whereabouts

_BINPACK = "hypernode.binpack"


class NetworkTopologyArguments(Arguments, frozen=True):
    weight: Weight = 1
    """The weight of its node score, which runs from 0 to 100."""
    cpu: Weight = field(default=1, name=f"{_BINPACK}.cpu")
    """The weight of CPU in how full a HyperNode is."""
    memory: Weight = field(default=1, name=f"{_BINPACK}.memory")
    """The weight of memory."""
    resources: str = field(default="", name=f"{_BINPACK}.resources")
    """Further resources, separated by commas."""
    weights: dict[str, Weight] = field(default={}, name=f"{_BINPACK}.resources.*")
    """The weight of one that is listed there, or else 1."""
    packs_others: bool = field(default=True, name=f"{_BINPACK}.normal-pod.enable")
    """Pods without a `networkTopology` prefer nodes in no HyperNode, and then fuller HyperNodes."""
    fading: Annotated[float, Meta(ge=0, le=1000)] = field(default=0.8, name=f"{_BINPACK}.normal-pod.fading")
    """For those pods, what each tier counts beside the one below."""
    most_cleared: Annotated[int, Meta(ge=1)] = field(
        default=8, name="hypernode.gradient.evict.max-hypernodes"
    )
    """In how many domains a preemption is planned before it gives up."""

    def __post_init__(self) -> None:
        check_weighed(f"{_BINPACK}.resources", self.weights, self.resource_weights)

    @property
    def resource_weights(self) -> dict[str, float]:
        return resource_weights(self.cpu, self.memory, self.resources, self.weights)


class NetworkTopologyAware(Plugin):
    """Keep gangs within HyperNodes, and pack other pods so that whole HyperNodes stay free."""

    arguments_type = NetworkTopologyArguments

    def __init__(self, arguments: NetworkTopologyArguments, state: State) -> None:
        super().__init__(arguments, state)
        self._arguments = arguments
        self._domains = Domains(state, Settings(arguments.resource_weights, arguments.most_cleared))

    def network_domains(self) -> Domains:
        return self._domains

    def track(self, task: Task, sign: int) -> None:
        self._domains.track(task, sign)

    def score(self, task: Task, feasible: Mask) -> Scores | None:
        domains = self._domains
        if not domains.network.levels:
            return None
        ties = domains.ties(task)
        if found := next(filter(None, (domains.whereabouts(tie.unit) for tie in reversed(ties))), None):
            scores = self._closeness(found)
        elif ties or self._arguments.packs_others:
            scores = self._packing(task)
        else:
            return None
        return domains.network.by_node([100 * self._arguments.weight * each for each in scores])

    def _closeness(self, found: Whereabouts) -> list[Scores]:
        """An equal part for each level at which a node shares a domain with a member."""
        scores = [np.zeros(len(self._domains.network.names)) for _ in found]
        for each, members in zip(scores, found, strict=True):
            each[list(members)] = 1 / len(found)
            each[0] = 0
        return scores

    def _packing(self, task: Task) -> list[Scores]:
        network = self._domains.network
        fullness = network.fullness(task.shape.request, self._domains.settings.weights)
        # Tiers that are far apart must not overflow the power.
        weights = [self._arguments.fading ** min(tier - network.tiers[0], 64) for tier in network.tiers]
        for full in fullness:
            full[0] = 1  # A node in no domain is of no use to a gang.
        return [full * (weight / sum(weights)) for full, weight in zip(fullness, weights, strict=True)]
