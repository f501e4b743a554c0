"""Which phase a Job's pods put it in."""

from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.roster import Roster
from pumice.controllers.job.status import Why


def next_phase(phase: str, blueprint: Blueprint, roster: Roster) -> tuple[str, Why]:
    """One step at a time: clients that wait for Running must see it, however short the Job."""
    pods, needed = roster.phases, blueprint.spec.min_available
    started = pods["Running"] + pods["Succeeded"] + pods["Failed"]
    if phase == "Pending":
        return "Running" if started >= needed else "Pending", Why()
    if not blueprint.replicas:
        return phase, Why()
    if verdict := _verdict(blueprint, roster):
        return verdict
    if started < needed and pods["Pending"] > blueprint.replicas - needed:
        return "Pending", Why()
    return phase, Why()


def _verdict(blueprint: Blueprint, roster: Roster) -> tuple[str, Why] | None:
    spec, succeeded = blueprint.spec, roster.phases["Succeeded"]
    score = f"{succeeded} of {blueprint.replicas} pods succeeded"
    if spec.min_success and succeeded >= spec.min_success:
        return "Completed", Why("MinSuccessReached", f"{score}, and minSuccess is {spec.min_success}")
    if not _all_finished(blueprint, roster):
        return None
    if spec.min_available >= sum(task.minimum for task in blueprint.tasks):
        for task in blueprint.tasks:
            if (done := roster.tasks[task.name].phases["Succeeded"]) < task.minimum:
                return _failed(
                    f"{done} of {task.replicas} pods of task {task.name} succeeded, "
                    f"and its minAvailable is {task.minimum}"
                )
    if spec.min_success:
        return _failed(f"{score}, and minSuccess is {spec.min_success}")
    if succeeded < spec.min_available:
        return _failed(f"{score}, and minAvailable is {spec.min_available}")
    return "Completed", Why("PodsSucceeded", score)


def _all_finished(blueprint: Blueprint, roster: Roster) -> bool:
    return roster.phases["Succeeded"] + roster.phases["Failed"] == roster.size and all(
        next(roster.tasks[task.name].missing(task.replicas), None) is None for task in blueprint.tasks
    )


def _failed(message: str) -> tuple[str, Why]:
    return "Failed", Why("TooFewSucceeded", message, warning=True)
