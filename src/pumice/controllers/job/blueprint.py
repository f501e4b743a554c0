"""All that follows from a Job's spec alone. It is worked out once for each edit, not for each pod event."""

from collections.abc import Mapping

from pumice.api.volcano.batch import Job, JobSpec, Task
from pumice.api.volcano.scheduling import PodGroupSpec, PriorityClass
from pumice.controllers.job.defaults import with_defaults
from pumice.controllers.job.draft import Why
from pumice.controllers.job.group import group_spec
from pumice.controllers.job.plugins import Plugins
from pumice.controllers.job.validation import mistakes


class Blueprint:
    def __init__(self, spec: JobSpec, tasks: tuple[Task, ...], group: PodGroupSpec, plugins: Plugins) -> None:
        self.spec = spec
        """With its defaults."""
        self.tasks = tasks
        self.group = group
        self.plugins = plugins
        self.volumes = spec.volumes()
        self.sizes = {task.name: task.replicas for task in tasks}
        self.replicas = sum(self.sizes.values())
        self.has_policies = bool(spec.policies) or any(task.policies for task in tasks)
        self.task_minimums_count = spec.min_available >= sum(task.minimum for task in tasks)
        self._by_name = {task.name: task for task in tasks}

    def task(self, name: str) -> Task | None:
        return self._by_name.get(name)


def draw_up(job: Job, scheduler_name: str, classes: Mapping[str, PriorityClass]) -> Blueprint | Why:
    """The blueprint, or why there can be none."""
    try:
        spec = with_defaults(job, scheduler_name)
        tasks = spec.tasks()
        if found := [mistake.message for mistake in mistakes(job, spec, tasks)]:
            return Why("Invalid", "; ".join(found), warning=True)
        return Blueprint(spec, tasks, group_spec(spec, tasks, classes), Plugins(job.name, spec, tasks))
    except ValueError as error:
        return Why("Invalid", str(error), warning=True)
