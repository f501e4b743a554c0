from pumice.scheduler.protocols import Plugin
from pumice.scheduler.state.gangs import Gang, dominant_share


class Drf(Plugin):
    """Dominant resource fairness: the gang with the smallest share of the cluster goes first."""

    def gang_key(self, gang: Gang) -> float:
        return dominant_share(gang.allocated, self.state.nodes.total)
