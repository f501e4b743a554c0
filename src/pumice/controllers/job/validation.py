"""Why a Job cannot be run as it is written."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pumice.api import keys
from pumice.api.batch import Job, JobSpec, Task
from pumice.api.indexes import MOST_PODS


def mistakes(job: Job, spec: JobSpec, tasks: Sequence[Task]) -> Iterator[str]:
    """In the words of Volcano's webhook, where it has some. `spec` has its defaults."""
    replicas = sum(task.replicas for task in tasks)
    if not tasks:
        yield "No task specified in job spec"
    if replicas > MOST_PODS:
        yield f"job asks for {replicas:,} pods, and the limit is {MOST_PODS:,}"
    for name, count in Counter(task.name for task in tasks).items():
        if count > 1:
            yield f"duplicated task name {name}"
    for task in tasks:
        if task.minimum > task.replicas:
            yield f"'minAvailable' is greater than 'replicas' in task {task.name}"
    if spec.min_available > replicas:
        yield "job 'minAvailable' should not be greater than total replicas"
    if spec.queue == keys.ROOT_QUEUE:
        yield "the root queue takes no jobs"
