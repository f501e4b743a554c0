"""Where each index of a Job stands, from its pods and its ledger together."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from pumice.api.indexes import MOST_PODS, NONE, Indexes
from pumice.api.kubernetes.pod import Pod
from pumice.controllers.children import BATCH
from pumice.controllers.job.ledger import Ledger, TaskLedger
from pumice.controllers.job.roster import TERMINATING, Roster, TaskRoster

_BLANK = TaskLedger()


class TaskCensus:
    def __init__(self, replicas: int, roster: TaskRoster, stored: TaskLedger, evicted: Indexes) -> None:
        roster.seen_leaving -= stored.created | stored.doomed
        roster.seen_succeeding -= stored.succeeded | stored.doomed
        self.roster, self.stored, present = roster, stored, roster.present
        self.wanted = wanted = Indexes.between(0, replicas)
        roster.seen_leaving &= wanted
        self.doomed = (stored.doomed | roster.out_of_sync | (present - wanted)) & present
        self.leaving = self.doomed | roster.phase(TERMINATING)
        self.pending = roster.phase("Pending") - self.doomed
        self.running = roster.phase("Running") - self.doomed
        self.failed = roster.phase("Failed") - self.doomed
        self.unknown = roster.phase("Unknown") - self.doomed - stored.succeeded
        self.active = self.pending | self.running | self.unknown
        ever = stored.succeeded | roster.seen_succeeding | roster.phase("Succeeded")
        self.succeeded = (ever & wanted) - stored.doomed - self.doomed - self.active - self.failed
        self.absent = wanted - present - self.succeeded
        gone = (self.absent & stored.created) - stored.doomed
        self.departed = gone if len(gone) <= BATCH else gone & Indexes.between(0, _nth(gone, BATCH))
        """Evicted. Each is confirmed by a read, so a pass takes only so many."""
        self._unsettled = (gone - self.departed) | roster.seen_leaving
        self.evicting = evicted & (self.leaving | gone | roster.seen_leaving)
        """On their way out by Pumice's own doing."""
        self.vacated = self.absent & (stored.created | stored.doomed | roster.seen_leaving)
        """Their pods are gone, and the ledger has yet to say so."""
        self.missing = self.absent - self.vacated - evicted
        """Ready to be created."""

    @property
    def ledger(self) -> TaskLedger:
        """Brought up to date, with the departures taken as dealt with."""
        return replace(
            self.stored,
            created=(self.roster.present | self._unsettled | self.succeeded) & self.wanted,
            succeeded=self.succeeded,
            doomed=self.doomed,
            restarts={n: kept for n, pods in self.stored.restarts.items() if (kept := pods & self.wanted)},
            excused=self.stored.excused & (self.failed | self.leaving | self._unsettled),
            completed=self.stored.completed and self.succeeded == self.wanted,
        )

    def pods(self, indexes: Indexes) -> Iterator[Pod]:
        return (self.roster.pods[index] for index in indexes)


class Census:
    """`replicas` is None for a Job whose spec cannot be read: then no pod is taken for surplus."""

    def __init__(
        self,
        replicas: Mapping[str, int] | None,
        roster: Roster,
        stored: Ledger,
        evicted: Mapping[str, Indexes],
    ) -> None:
        self.tasks = {
            name: TaskCensus(
                MOST_PODS if replicas is None else replicas.get(name, 0),
                roster.tasks[name],
                stored.tasks.get(name, _BLANK),
                evicted.get(name, NONE),
            )
            for name in {**(replicas or stored.tasks), **roster.tasks}
        }
        self.pods = roster.size
        self.pending = self.running = self.succeeded = self.failed = self.leaving = 0
        self.drained = True
        for task in self.tasks.values():
            self.pending += len(task.pending)
            self.running += len(task.running)
            self.succeeded += len(task.succeeded)
            self.failed += len(task.failed)
            self.leaving += len(task.leaving)
            self.drained &= not (task.leaving or task.active)

    def __getitem__(self, task: str) -> TaskCensus:
        return self.tasks[task]

    @property
    def ledgers(self) -> dict[str, TaskLedger]:
        return {name: ledger for name, task in self.tasks.items() if (ledger := task.ledger) != _BLANK}


def _nth(indexes: Indexes, position: int) -> int:
    return next(islice(indexes, position, None))
