from pumice.api import keys
from pumice.scheduler.protocols import Plugin
from pumice.scheduler.state.gangs import Gang
from pumice.scheduler.state.tasks import Task


class Priority(Plugin):
    """Higher priorities go first, among gangs and among the pods of one."""

    def gang_key(self, gang: Gang) -> int:
        return -gang.priority

    def task_key(self, task: Task) -> int:
        return -task_priority(task)


def task_priority(task: Task) -> int:
    text = task.pod.annotations.get(keys.TASK_PRIORITY, "")
    if text.removeprefix("-").isdecimal() and len(text) <= 11:
        return int(text)
    return 1 if task.pod.spec.priority is None else task.pod.spec.priority
