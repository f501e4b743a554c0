"""Which phase a Job's pods put it in. One step at a time: clients watch for each phase."""

from pumice.api.volcano.batch import ENDING_PHASES
from pumice.controllers.job.actions import OUT_OF_RETRIES
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.census import Census
from pumice.controllers.job.dependencies import withheld
from pumice.controllers.job.draft import Draft, Why


def wind_down(census: Census, draft: Draft) -> None:
    if census.drained:
        draft.phase = ENDING_PHASES.get(draft.phase, draft.phase)


def advance(blueprint: Blueprint, census: Census, draft: Draft) -> None:
    if step := _next_phase(blueprint, census, draft):
        draft.phase, draft.why = step


def out_of_retries(blueprint: Blueprint, draft: Draft) -> bool:
    """The last attempt is being torn down. Volcano gives no reason when it does that."""
    spent = draft.phase == "Restarting" and draft.retry_count >= blueprint.spec.max_retry
    return spent and draft.why.reason in ("", OUT_OF_RETRIES)


def _next_phase(blueprint: Blueprint, census: Census, draft: Draft) -> tuple[str, Why] | None:
    needed, started = blueprint.spec.min_available, census.running + census.succeeded + census.failed
    if draft.phase == "Restarting":
        if out_of_retries(blueprint, draft):
            return "Failed", Why(OUT_OF_RETRIES, draft.why.message, warning=True)
        return ("Pending", Why()) if blueprint.replicas - census.leaving >= needed else None
    enough = blueprint.spec.min_success and census.succeeded >= blueprint.spec.min_success
    if draft.phase == "Pending" and (started >= needed or enough):
        return "Running", Why()
    verdict = _stranded(blueprint, census)
    if draft.phase == "Running" and blueprint.replicas:
        verdict = _verdict(blueprint, census) or verdict
    # While a timer runs, a policy has yet to have its say.
    if verdict and not (verdict[0] == "Failed" and draft.timers):
        return verdict
    if draft.phase == "Running" and started < needed and census.pending > blueprint.replicas - needed:
        return "Pending", Why()
    return None


def _verdict(blueprint: Blueprint, census: Census) -> tuple[str, Why] | None:
    spec, succeeded = blueprint.spec, census.succeeded
    score = f"{succeeded} of {blueprint.replicas} pods succeeded"
    if spec.min_success and succeeded >= spec.min_success:
        return "Completed", Why("MinSuccessReached", f"{score}, and minSuccess is {spec.min_success}")
    if succeeded + census.failed < blueprint.replicas:
        return None
    if blueprint.task_minimums_count:
        for task in blueprint.tasks:
            if (done := len(census[task.name].succeeded)) < task.minimum:
                return _failed(
                    f"{done} of {task.replicas} pods of task {task.name} succeeded, "
                    f"and its minAvailable is {task.minimum}"
                )
    if spec.min_success:
        return _failed(f"{score}, and minSuccess is {spec.min_success}")
    if succeeded < spec.min_available:
        return _failed(f"{score}, and minAvailable is {spec.min_available}")
    return "Completed", Why("PodsSucceeded", score)


def _stranded(blueprint: Blueprint, census: Census) -> tuple[str, Why] | None:
    """Every pod has finished but those that wait for a task which can no longer become ready."""
    if not census.drained or not census.failed:
        return None
    absent = [task for task in blueprint.tasks if census[task.name].absent]
    if absent and all(withheld(task, blueprint, census) for task in absent):
        message = f"Task {absent[0].name} cannot start, because too many pods that it depends on failed"
        return "Failed", Why("DependencyFailed", message, warning=True)
    return None


def _failed(message: str) -> tuple[str, Why]:
    return "Failed", Why("TooFewSucceeded", message, warning=True)
