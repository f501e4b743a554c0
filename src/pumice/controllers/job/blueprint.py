"""All that follows from a Job's spec alone. It is worked out once for each edit, not for each pod event."""

from collections.abc import Mapping
from dataclasses import dataclass

from pumice.api.batch import JobSpec, Task
from pumice.api.scheduling import PodGroupSpec, PriorityClass
from pumice.controllers.job.defaults import with_defaults
from pumice.controllers.job.group import group_spec
from pumice.controllers.job.status import Why
from pumice.controllers.job.validation import mistakes, unsupported_fields


@dataclass(frozen=True, slots=True)
class Blueprint:
    spec: JobSpec
    """With its defaults."""
    tasks: tuple[Task, ...]
    group: PodGroupSpec

    @property
    def replicas(self) -> int:
        return sum(task.replicas for task in self.tasks)


def draw_up(spec: JobSpec, scheduler_name: str, classes: Mapping[str, PriorityClass]) -> Blueprint | Why:
    """The blueprint, or why there can be none."""
    try:
        spec = with_defaults(spec, scheduler_name)
        tasks = spec.tasks()
        if found := list(mistakes(spec, tasks)):
            return Why("Invalid", "; ".join(found), warning=True)
        if fields := unsupported_fields(spec, tasks):
            return Why("Unsupported", f"Pumice does not support {', '.join(fields)} yet", warning=True)
        return Blueprint(spec, tasks, group_spec(spec, tasks, classes))
    except ValueError as error:
        return Why("Invalid", str(error), warning=True)
