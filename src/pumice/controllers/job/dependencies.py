"""`dependsOn`: a task's pods are created only while the tasks that it names are ready."""

from pumice.api.volcano.batch import Task
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.census import Census


def withheld(task: Task, blueprint: Blueprint, census: Census) -> bool:
    if not task.depends_on or not task.depends_on.name:
        return False
    needed = filter(None, map(blueprint.task, task.depends_on.name))
    enough = any if task.depends_on.iteration == "any" else all
    return not enough(_ready(other, census) for other in needed)


def _ready(task: Task, census: Census) -> bool:
    pods = census[task.name]
    return len((pods.roster.ready & pods.running) | pods.succeeded) >= task.minimum
