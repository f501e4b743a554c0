"""A Job's pods, tallied as they change, so that no question about them needs a walk over them."""

from collections import defaultdict
from collections.abc import Hashable
from typing import TypeVar

from pumice.api import keys
from pumice.api.batch import place_of
from pumice.api.indexes import NONE, Indexes
from pumice.api.pod import Pod

K = TypeVar("K", bound=Hashable)

TERMINATING = "Terminating"


class TaskRoster:
    def __init__(self) -> None:
        self.pods: dict[int, Pod] = {}
        self.present = NONE
        self.phases: dict[str, Indexes] = {}
        """A pod that is being deleted counts only as `TERMINATING`."""
        self.ready = NONE
        self.pending_since: dict[int, Indexes] = {}
        self.failed_with: dict[frozenset[int], Indexes] = {}
        """By the exit codes of their containers."""
        self.left_failed: dict[frozenset[int], Indexes] = {}
        """Likewise, those deleted after failing. The pods of a lost node do both in an instant."""
        self.restarts: dict[int, int] = {}
        """Container restarts, of the live pods that have had any."""
        self.total_restarts = 0
        self.out_of_sync = NONE
        """Volcano was about to delete these when Pumice took over."""
        # A pod may come, succeed and go between two writes. These last until the ledger has caught up.
        self.seen_leaving = NONE
        self.seen_succeeding = NONE

    def phase(self, phase: str) -> Indexes:
        return self.phases.get(phase, NONE)

    def update(self, index: int, old: Pod | None, new: Pod | None, latest: Pod) -> None:
        one = Indexes.of(index)
        if old:
            self._tally(index, one, old, add=False)
        if new:
            self._tally(index, one, new, add=True)
        else:
            self.seen_leaving |= one
        if not old:
            self.left_failed = {
                codes: rest for codes, pods in self.left_failed.items() if (rest := pods - one)
            }
        elif old.status.phase == "Failed" and not old.terminating and (not new or new.terminating):
            codes = _exit_codes(old)
            self.left_failed[codes] = self.left_failed.get(codes, NONE) | one
        # A pod that exits with 0 because it was told to stop has been evicted.
        if latest.status.phase == "Succeeded" and not (old or latest).terminating:
            self.seen_succeeding |= one

    def _tally(self, index: int, one: Indexes, pod: Pod, add: bool) -> None:
        def changed(indexes: Indexes) -> Indexes:
            return indexes | one if add else indexes - one

        def file(groups: dict[K, Indexes], key: K) -> None:
            if indexes := changed(groups.get(key, NONE)):
                groups[key] = indexes
            else:
                del groups[key]

        if add:
            self.pods[index] = pod
        else:
            del self.pods[index]
        self.present = changed(self.present)
        file(self.phases, phase := TERMINATING if pod.terminating else pod.status.phase)
        if phase == "Pending":
            file(self.pending_since, int(pod.created))
        elif phase == "Failed":
            file(self.failed_with, _exit_codes(pod))
        elif phase == "Running" and all(status.ready for status in pod.status.container_statuses):
            self.ready = changed(self.ready)
        if phase in ("Pending", "Running") and (restarts := _restarts(pod)):
            self.total_restarts += restarts if add else -restarts
            if add:
                self.restarts[index] = restarts
            else:
                del self.restarts[index]
        if keys.OUT_OF_SYNC in pod.annotations:
            self.out_of_sync = changed(self.out_of_sync)


class Roster:
    """The pods of one Job UID."""

    def __init__(self) -> None:
        self.tasks: dict[str, TaskRoster] = defaultdict(TaskRoster)
        self.size = 0

    def update(self, job_name: str, old: Pod | None, new: Pod | None, latest: Pod) -> None:
        if place := place_of(job_name, latest):
            self.tasks[place[0]].update(place[1], old, new, latest)
            self.size += bool(new) - bool(old)


def _exit_codes(pod: Pod) -> frozenset[int]:
    """A sidecar is killed when the pod ends, so its code says nothing about why."""
    sidecars = {
        container.name for container in pod.spec.init_containers if container.restart_policy == "Always"
    }
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return frozenset(
        s.state.terminated.exit_code for s in statuses if s.state.terminated and s.name not in sidecars
    )


def _restarts(pod: Pod) -> int:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return sum(status.restart_count for status in statuses)
