"""What a Job's queue means for it before the scheduler is asked."""

from collections.abc import Mapping

from pumice.api import keys
from pumice.api.effects import Patch
from pumice.api.volcano.batch import Job
from pumice.api.volcano.queue_tree import parent_of
from pumice.api.volcano.scheduling import Queue
from pumice.controllers.job.draft import Why
from pumice.runtime.store import Store


def queue_problem(store: Store, name: str) -> Why | None:
    if not (queue := store[Queue].get(name)):
        # The default queue is on its way: the queue controller creates it.
        return Why("QueueNotFound", f"Queue {name} does not exist", warning=name != keys.DEFAULT_QUEUE)
    if not queue.open:
        return Why("QueueNotOpen", f"Queue {name} is {queue.status.state}", warning=True)
    return not_a_leaf(store.index(Queue, parent_of)[name], name)


def not_a_leaf(queues: Mapping[str, Queue], name: str) -> Why | None:
    if child := next((other.name for other in queues.values() if other.spec.parent == name), None):
        message = f"Queue {name} has children, such as {child}, and only a leaf queue takes Jobs"
        return Why("QueueNotLeaf", message, warning=True)
    return None


def forwarding(store: Store, job: Job) -> Patch | None:
    queue = store[Queue].get(job.spec.queue)
    if queue and queue.spec.extend_clusters and keys.JOB_FORWARDING not in job.annotations:
        return Patch(job, {"metadata": {"annotations": {keys.JOB_FORWARDING: "true"}}})
    return None
