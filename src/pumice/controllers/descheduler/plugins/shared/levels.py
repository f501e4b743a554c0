"""How full a round's nodes are by their pods' requests."""

from pumice.controllers.descheduler.plugin import Round
from pumice.controllers.descheduler.plugins.shared.pods import in_transit, staying, total_request
from pumice.runtime.levels import Level


def requested_levels(round: Round) -> list[Level]:
    return [
        Level(
            node,
            round.allocatable(node),
            total_request(round, staying(round, node)),
            total_request(round, in_transit(round, node)),
        )
        for node in round.nodes
    ]
