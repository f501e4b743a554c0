"""What a Job's ledger says, for people: its pods' restarts and its delayed actions."""

from operator import itemgetter

from pumice.api.meta import Json
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job, pod_name
from pumice.controllers.job.ledger import Ledger


def restarts(job: Job, ledger: Ledger) -> list[Json]:
    return [
        {"pod": pod_name(job.name, task, index), "restarts": count}
        for task, record in ledger.tasks.items()
        for count, indexes in sorted(record.restarts.items(), reverse=True, key=itemgetter(0))
        for index in indexes
    ]


def delayed_actions(job: Job, ledger: Ledger) -> list[Json]:
    return [
        {
            "action": timer.action.value,
            "due": format_time(timer.due),
            "event": timer.event.value,
            "cause": timer.cause(job.name),
        }
        for timer in sorted(ledger.timers, key=lambda timer: timer.due)
    ]
