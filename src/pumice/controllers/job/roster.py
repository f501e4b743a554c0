"""A Job's pods, tallied as they change, so that no question about them needs a walk over them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pumice.api.meta import Key
from pumice.api.pod import Pod

TERMINATING = "Terminating"


class TaskRoster:
    def __init__(self) -> None:
        self.pods: dict[int, Pod] = {}
        self.phases = Counter[str]()
        """A pod that is being deleted counts only as `TERMINATING`."""
        # Below `_checked`, every index has a pod unless it is in `_gaps`.
        self._checked = 0
        self._gaps: dict[int, None] = {}

    def add(self, index: int, pod: Pod) -> None:
        self.pods[index] = pod
        self.phases[_phase(pod)] += 1
        self._gaps.pop(index, None)

    def remove(self, index: int) -> None:
        self.phases[_phase(self.pods.pop(index))] -= 1
        if index < self._checked:
            self._gaps[index] = None

    def missing(self, replicas: int) -> Iterator[int]:
        """The indexes that have no pod, found only as far as the caller reads."""
        yield from (index for index in self._gaps if index < replicas)
        while (index := self._checked) < replicas:
            self._checked += 1
            if index not in self.pods:
                self._gaps[index] = None
                yield index


class Roster:
    """The pods of one Job UID."""

    def __init__(self) -> None:
        self.tasks: dict[str, TaskRoster] = defaultdict(TaskRoster)
        self.phases = Counter[str]()
        self.active: dict[Key, Pod] = {}
        """Neither finished nor being deleted."""

    @property
    def size(self) -> int:
        return self.phases.total()

    def update(self, job_name: str, old: Pod | None, new: Pod | None) -> None:
        if old and (place := _place(job_name, old)):
            self.tasks[place[0]].remove(place[1])
            self.phases[_phase(old)] -= 1
            self.active.pop(old.key, None)
        if new and (place := _place(job_name, new)):
            self.tasks[place[0]].add(place[1], new)
            self.phases[_phase(new)] += 1
            if not (new.finished or new.terminating):
                self.active[new.key] = new


def _phase(pod: Pod) -> str:
    return TERMINATING if pod.terminating else pod.status.phase


def _place(job_name: str, pod: Pod) -> tuple[str, int] | None:
    """Task and index. They are read from the name, which unlike a label cannot be edited or shared."""
    task, _, index = pod.name.removeprefix(f"{job_name}-").rpartition("-")
    if index.isdecimal() and pod.name == f"{job_name}-{task}-{int(index)}":
        return task, int(index)
    return None
