"""The part of a Job's gang that can exist just now. The scheduler would wait for ever for the rest."""

from msgspec.structs import replace

from pumice.api.volcano.scheduling import PodGroupSpec
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.census import Census
from pumice.controllers.job.dependencies import withheld


def attainable(blueprint: Blueprint, census: Census) -> PodGroupSpec:
    """Leaves out pods that succeeded and are gone, and pods that wait for `dependsOn`."""
    whole = blueprint.group
    minimums, lowered, possible = dict(whole.min_task_member), 0, blueprint.replicas
    short = set()
    for task in blueprint.tasks:
        pods = census[task.name]
        gone = len(pods.succeeded - pods.roster.phase("Succeeded"))
        waiting = len(pods.absent | (pods.leaving & pods.wanted) - pods.succeeded)
        waiting *= withheld(task, blueprint, census)
        if gone or waiting:
            short.add(task.name)
            owed = max(task.minimum - gone, 0)
            minimums[task.name] = min(owed, task.replicas - gone - waiting)
            lowered += gone + (owed - minimums[task.name]) * blueprint.task_minimums_count
            possible -= gone + waiting
    if not short:
        return whole
    return replace(
        whole,
        min_member=max(min(whole.min_member - lowered, possible), min(whole.min_member, 1)),
        min_task_member=minimums,
        sub_group_policy=tuple(policy for policy in whole.sub_group_policy if policy.name not in short),
    )
