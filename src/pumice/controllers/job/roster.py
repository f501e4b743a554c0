"""A Job's pods, tallied as they change, so that no question about them needs a walk over them."""

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pumice.api import keys
from pumice.api.indexes import NONE, Indexes
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import place_of

K = TypeVar("K", bound=Hashable)

TERMINATING = "Terminating"

_NO_PROOF_OF_A_START = ("StartError", "ContainerStatusUnknown")
"""The runtime's reason for a container that it could not start, and the kubelet's for one it cannot find."""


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
        self.stopped: dict[int, Indexes] = {}
        """Those that have failed or are being deleted, by their creation."""
        self.ran = NONE
        """Those of them that had been running."""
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
        change = operator.or_ if add else operator.sub
        if add:
            self.pods[index] = pod
        else:
            del self.pods[index]
        self.present = change(self.present, one)
        phase = TERMINATING if pod.terminating else pod.status.phase
        _file(self.phases, phase, one, add)
        if phase == "Pending":
            _file(self.pending_since, int(pod.created), one, add)
        elif phase == "Failed":
            _file(self.failed_with, _exit_codes(pod), one, add)
        elif phase == "Running" and all(status.ready for status in pod.status.container_statuses):
            self.ready = change(self.ready, one)
        if phase in ("Failed", TERMINATING):
            _file(self.stopped, int(pod.created), one, add)
            if _ran(pod):
                self.ran = change(self.ran, one)
        if phase in ("Pending", "Running") and (restarts := _restarts(pod)):
            self.total_restarts += restarts if add else -restarts
            if add:
                self.restarts[index] = restarts
            else:
                del self.restarts[index]
        if keys.OUT_OF_SYNC in pod.annotations:
            self.out_of_sync = change(self.out_of_sync, one)


class Roster:
    """The pods of one Job UID."""

    def __init__(self) -> None:
        self.tasks: dict[str, TaskRoster] = defaultdict(TaskRoster)
        self.size = 0

    def update(self, job_name: str, old: Pod | None, new: Pod | None, latest: Pod) -> bool:
        """Whether that is news to the Job. A bind is not, and neither is a word on why the pod waits."""
        if not (place := place_of(job_name, latest)):
            return True
        task, index = self.tasks[place[0]], place[1]
        if old and new and _essence(old) == _essence(new):
            task.pods[index] = new
            return False
        task.update(index, old, new, latest)
        self.size += bool(new) - bool(old)
        return True

    @contextmanager
    def including(self, job_name: str, pods: Sequence[Pod]) -> Iterator[None]:
        """For one pass, pods of which no change is told."""
        for pod in pods:
            self.update(job_name, None, pod, pod)
        try:
            yield
        finally:
            for pod in pods:
                self.update(job_name, pod, None, pod)


def _essence(pod: Pod) -> object:
    """All that a tally reads and that can change."""
    status, metadata = pod.status, pod.metadata
    statuses = status.container_statuses, status.init_container_statuses
    return (
        status.phase,
        statuses,
        metadata.creation_timestamp,
        metadata.deletion_timestamp,
        metadata.annotations,
    )


def _file(groups: dict[K, Indexes], key: K, one: Indexes, add: bool) -> None:
    if add:
        groups[key] = groups.get(key, NONE) | one
    elif rest := groups[key] - one:
        groups[key] = rest
    else:
        del groups[key]


def _exit_codes(pod: Pod) -> frozenset[int]:
    """A sidecar is killed when the pod ends, so its code says nothing about why."""
    sidecars = {
        container.name for container in pod.spec.init_containers if container.restart_policy == "Always"
    }
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return frozenset(
        s.state.terminated.exit_code for s in statuses if s.state.terminated and s.name not in sidecars
    )


def _ran(pod: Pod) -> bool:
    ends = (status.state.terminated for status in pod.status.container_statuses)
    return pod.status.phase == "Running" or any(end.reason not in _NO_PROOF_OF_A_START for end in ends if end)


def _restarts(pod: Pod) -> int:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return sum(status.restart_count for status in statuses)
