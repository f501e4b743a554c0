"""What the intake leaves for the next cycle."""

from dataclasses import dataclass, field, replace

from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Task


@dataclass(slots=True)
class News:
    """What has changed since the last cycle."""

    gangs: dict[Gang, None] = field(default_factory=dict)
    """These have something new to report."""
    retry: dict[Gang, None] = field(default_factory=dict)
    """These have changed in a way that may let them be placed."""
    lost: list[tuple[Task, int]] = field(default_factory=list)
    """Members that their gang lost, with the nodes that they were on."""
    emptied: set[int] = field(default_factory=set)
    """Rows of nodes that a pod has left."""
    queues: set[str] = field(default_factory=set)
    freed: bool = False
    arrived: bool = False
    everything: bool = False
    """Something changed that may help any gang."""

    def take(self) -> "News":
        """All that has gathered, which leaves this empty. Its writers keep the same object for good."""
        taken = replace(self)
        News.__init__(self)
        return taken
