"""What a Job's policies may take down along with an evicted pod."""

from collections.abc import Callable, Hashable, Mapping

from pumice.api import keys
from pumice.api.meta import Key
from pumice.api.volcano.batch import Job, Scope, eviction_scope, job_of
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import STARTED, Status, Task

_PODS = [status for status in Status if status is not Status.VACANT]


class Fallout:
    """It remembers its answers, so it serves for one look at the Jobs and their pods."""

    def __init__(self, jobs: Mapping[Key, Job]) -> None:
        self._jobs = jobs
        self._scopes: dict[tuple[Gang, str], Scope] = {}
        self._units: dict[Task, Hashable] = {}
        self._pods: dict[Hashable, list[Task]] = {}
        self._answers: dict[tuple[Hashable, Callable[[Task], bool]], bool] = {}

    def job(self, task: Task) -> Job | None:
        return job_of(task.pod, self._jobs)

    def scope(self, task: Task) -> Scope:
        """How much of its Job may go down with the pod."""
        if not (task.gang and (job := self.job(task))):
            return Scope.POD
        if (key := (task.gang, task.role)) not in self._scopes:
            self._scopes[key] = eviction_scope(job, task.role)
        return self._scopes[key]

    def unit(self, task: Task) -> Hashable:
        """Equal for pods that take down the same pods. The task itself if it goes alone."""
        if task not in self._units:
            self._units[task] = _unit(task, self.scope(task))
        return self._units[task]

    def pods(self, task: Task) -> list[Task]:
        """Those that go down with it, itself included, whether they run or not."""
        if (unit := self.unit(task)) is task:
            return [task]
        if unit not in self._pods:
            assert task.gang
            scope = self.scope(task)
            self._pods[unit] = [each for each in task.gang.having(*_PODS) if _unit(each, scope) == unit]
        return self._pods[unit]

    def hits(self, task: Task, test: Callable[[Task], bool]) -> bool:
        """Whether the test holds for the pod, or for a running one that goes down with it."""
        if test(task):
            return True
        if (unit := self.unit(task)) is task:
            return False
        if (unit, test) not in self._answers:
            self._answers[unit, test] = any(runs(each) and test(each) for each in self.pods(task))
        return self._answers[unit, test]


def runs(task: Task) -> bool:
    """In the cluster, even if a search has taken it off its node on the books."""
    pod = task.pod
    return task.status in STARTED or bool(pod.spec.node_name and not (pod.finished or pod.terminating))


def _unit(task: Task, scope: Scope) -> Hashable:
    if scope is Scope.POD:
        return task
    if scope is Scope.JOB:
        return (task.gang,)
    if scope is Scope.TASK:
        return task.gang, task.role
    partition = task.pod.labels.get(keys.PARTITION_ID)
    return task if partition is None else (task.gang, task.role, partition)
