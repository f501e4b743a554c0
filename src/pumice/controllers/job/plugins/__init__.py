"""Job plugins: what a Job's pods need to find and reach each other."""

from collections.abc import Sequence

from pumice.api.batch import Job, JobSpec, Task
from pumice.api.effects import Create, Delete, Patch
from pumice.api.meta import Json

Listed = dict[str, tuple[str, ...] | None]


def with_implied(plugins: Listed) -> Listed:
    return plugins


class Plugins:
    """Built once for each edit of the spec. Raises ValueError for an unknown plugin or a bad argument."""

    def __init__(self, job_name: str, spec: JobSpec, tasks: Sequence[Task]) -> None:
        if spec.plugins:
            raise ValueError("Pumice does not support plugins")
        self.names: tuple[str, ...] = ()

    def create(self, job: Job) -> list[Create]:
        return []

    def refresh(self, job: Job) -> list[Patch]:
        return []

    def delete(self, job: Job) -> list[Delete]:
        return []

    def prepare(self, pod: Json, task: Task, index: int) -> Json:
        return pod
