"""Queues get their quotas parsed."""

from pumice.api import keys
from pumice.api.quantity import parse_resources
from pumice.api.volcano.queue_checks import hierarchy_of
from pumice.api.volcano.scheduling import Queue
from pumice.scheduler.intake.news import News
from pumice.scheduler.state.state import State


def put_queue(state: State, news: News, name: str, new: Queue | None) -> None:
    queue = state.queue(name)
    old, queue.object = queue.object, new
    news.queues.add(name)
    if old and new and _terms(old) == _terms(new):
        return
    if old:
        news.queues.add(old.spec.parent or keys.ROOT_QUEUE)
    queue.capability, queue.guarantee, queue.deserved, queue.problem = {}, {}, {}, None
    try:
        if new:
            capability = parse_resources(new.spec.capability).items()
            queue.capability = {r: amount for r, amount in capability if amount or r not in ("cpu", "memory")}
            queue.guarantee = parse_resources(new.spec.guarantee.resource)
            queue.deserved = parse_resources(new.spec.deserved)
    except ValueError as error:
        queue.problem = f'Queue "{name}" is invalid: {error}.'
    state.shares_epoch += 1
    state.queues_epoch += 1
    news.everything = True


def _terms(queue: Queue) -> object:
    return queue.spec, queue.open, queue.annotations.get(keys.NODE_GROUP_LIMITS), hierarchy_of(queue)
