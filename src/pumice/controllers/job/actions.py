"""What policies and Commands do to a Job. An action only marks its status; deletions follow from that."""

from msgspec.structs import replace

from pumice.api.effects import Record
from pumice.api.indexes import NONE, Indexes
from pumice.api.times import format_duration
from pumice.api.volcano.batch import ENDING_PHASES, LIVE_PHASES, Action, Event, Job, Scope, Task
from pumice.api.volcano.bus import Command
from pumice.controllers.job.census import Census
from pumice.controllers.job.draft import Draft, Why
from pumice.controllers.job.ledger import TaskLedger, Timer
from pumice.controllers.job.policies import Policies, arm

OUT_OF_RETRIES = "MaxRetryReached"

_ENDINGS = {
    Action.ABORT_JOB: "Aborting",
    Action.TERMINATE_JOB: "Terminating",
    Action.COMPLETE_JOB: "Completing",
}
_COMMANDS = [action.value for action in Action if action.scope is Scope.JOB]


def obey(command: Command, job: Job, census: Census, draft: Draft) -> bool:
    """A Command bypasses the policies, and spends no retry. Tells whether it applied."""
    draft.command = command.uid
    resumes = command.action == Action.RESUME_JOB
    if command.action not in _COMMANDS:
        ignored = f"a Command can only ask for {', '.join(_COMMANDS)}"
    elif job.phase in (("Aborting", "Aborted") if resumes else LIVE_PHASES):
        ignored = ""
    else:
        ignored = f"the Job is {job.phase}"
    if ignored:
        message = f"Ignored action {command.action[:40]} of Command {command.name}: {ignored}"
        draft.events.append(Record(job, "CommandIgnored", message, warning=True))
        return False
    message = f"{command.action} by Command {command.name}" + (
        f": {command.message}" if command.message else ""
    )
    draft.events.append(Record(job, "CommandIssued", f"Start to execute command {message}"))
    _act_on_job(Action(command.action), Why("CommandIssued", message), census, draft)
    if resumes:
        # A crash may have come between deleting the plugins' objects and saying so.
        draft.resources = {key: name for key, name in draft.resources.items() if key != f"plugin-{name}"}
    return True


def fire_due(job: Job, policies: Policies, draft: Draft) -> None:
    """The widest scope goes first, then the earliest. An action ends the timers that it covers."""
    while job.phase in LIVE_PHASES and (
        due := [timer for timer in draft.timers if timer.due <= policies.now]
    ):
        timer = min(due, key=lambda timer: (-timer.action.scope, timer.due))
        draft.timers.remove(timer)
        draft.fired.append(timer)
        cause = timer.cause(job.name)
        cause += f" ({format_duration(timer.timeout)} passed)" if timer.timeout else ""
        draft.events.append(Record(job, "ExecuteAction", f"Start to execute action {timer.action}: {cause}"))
        why = Why(timer.event.value, f"{timer.action}: {cause}")
        if timer.event is Event.TASK_COMPLETED:
            draft.tasks[timer.task] = replace(draft.tasks[timer.task], completed=True)
        if timer.action.scope is not Scope.JOB:
            _restart_part(timer, why, job, policies, draft)
        elif timer.action is Action.RESTART_JOB and not timer.free:
            _retry_job(why, policies.blueprint.spec.max_retry, policies.census, draft)
        else:
            _act_on_job(timer.action, why, policies.census, draft)


def _retry_job(why: Why, max_retry: int, census: Census, draft: Draft) -> None:
    draft.retry_count += 1
    if draft.retry_count < max_retry:
        _act_on_job(Action.RESTART_JOB, why, census, draft)
        return
    # The last attempt's finished pods stay, for their logs.
    for name, task in census.tasks.items():
        _doom(draft, name, task.active)
    message = f"{why.message}, in attempt {draft.retry_count} of {max_retry} (maxRetry)"
    draft.phase, draft.why, draft.timers = "Restarting", Why(OUT_OF_RETRIES, message), []


def _act_on_job(action: Action, why: Why, census: Census, draft: Draft) -> None:
    draft.phase, draft.why, draft.timers = _ENDINGS.get(action, "Restarting"), why, []
    draft.version += 1
    if draft.phase not in ENDING_PHASES:
        for name, task in census.tasks.items():
            everything = task.roster.present | task.stored.created | task.ledger.created
            _doom(draft, name, everything - task.succeeded if action is Action.RESUME_JOB else everything)


def _restart_part(timer: Timer, why: Why, job: Job, policies: Policies, draft: Draft) -> None:
    task, census = policies.blueprint.task(timer.task), policies.census[timer.task]
    assert task
    ledger = draft.tasks.get(task.name, TaskLedger())
    if not timer.free:
        restarts = _count(ledger.restarts, timer.pods)
        most = max(count for count, pods in restarts.items() if pods & timer.pods)
        if most >= (max_retry := policies.blueprint.spec.max_retry):
            subject = replace(timer, pods=restarts[most] & timer.pods).subject(job.name)
            message = f"{why.message}, in attempt {most} of {max_retry} (maxRetry) for {subject}"
            draft.phase, draft.why, draft.timers = "Failed", Why(OUT_OF_RETRIES, message, warning=True), []
            return
        draft.tasks[task.name] = replace(ledger, restarts=restarts)
    covered = _reach(timer, task) & (census.ledger.created | timer.pods)
    _doom(draft, task.name, covered)
    draft.phase, draft.why = "Restarting", why
    others, draft.timers = draft.timers, []
    for other in others:
        if other.task != task.name or other.action.scope > timer.action.scope:
            draft.timers.append(other)
        elif pods := other.pods - covered:
            draft.timers.append(replace(other, pods=pods))
    if escalation := policies.escalation(timer, covered):
        arm(draft.timers, escalation)


def _reach(timer: Timer, task: Task) -> Indexes:
    if timer.action is Action.RESTART_TASK:
        return Indexes.between(0, task.replicas)
    size = task.partition_policy.partition_size if task.partition_policy else 1
    reach = timer.pods
    if timer.action is Action.RESTART_PARTITION:
        for partition in {index // size for index in timer.pods}:
            reach |= Indexes.between(partition * size, (partition + 1) * size)
    return reach


def _count(restarts: dict[int, Indexes], pods: Indexes) -> dict[int, Indexes]:
    counted = {count: indexes - pods for count, indexes in restarts.items()}
    first_time = pods
    for count, indexes in restarts.items():
        counted[count + 1] = counted.get(count + 1, NONE) | (indexes & pods)
        first_time -= indexes
    counted[1] = counted.get(1, NONE) | first_time
    return {count: indexes for count, indexes in sorted(counted.items()) if indexes}


def _doom(draft: Draft, task: str, indexes: Indexes) -> None:
    if indexes:
        ledger = draft.tasks.get(task, TaskLedger())
        draft.tasks[task] = replace(
            ledger,
            doomed=ledger.doomed | indexes,
            succeeded=ledger.succeeded - indexes,
            completed=ledger.completed and not ledger.succeeded & indexes,
        )
