"""Calls a site's plugin as if it were built in, and contains whatever goes wrong in it."""

import logging
import math
from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from traceback import format_exception_only
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pumice.scheduler.protocols import Plugin, SortKey
from pumice.scheduler.reasons import Refusal
from pumice.scheduler.site.views import NodesView, gang_view, pod_view, queue_view
from pumice.scheduler.state.gangs import Gang, QueueState
from pumice.scheduler.state.nodes import Mask, Scores
from pumice.scheduler.state.state import State
from pumice.scheduler.state.tasks import Task

log = logging.getLogger(__name__)

FAULTS = (Exception, SystemExit)
HOOKS = {
    "filter": "filter",
    "score": "score",
    "order_pods": "task_key",
    "order_gangs": "gang_key",
    "order_queues": "queue_key",
}
"""A site's methods, and the protocols' methods that they stand behind."""

_LARGEST_SCORE = 1e15
_LONGEST_ERROR = 300


def describe(error: BaseException) -> str:
    return " ".join("".join(format_exception_only(error)).split())[:_LONGEST_ERROR].rstrip(".")


class Guarded(Plugin):
    """Each plugin that a configuration names gets a subclass, which holds the site's object."""

    name: ClassVar[str]
    site: ClassVar[Any]
    hooks: ClassVar[Sequence[str]]
    reason: ClassVar[str]
    pod_keys: ClassVar[tuple[str, ...]]

    def __init__(self, arguments: Any, state: State) -> None:
        super().__init__(arguments, state)
        self._view = NodesView(state.nodes)
        self._logged: set[tuple[str, type]] = set()
        self._queue_keys: dict[Hashable, SortKey] = {}
        self._queue_keys_epoch = state.shares_epoch
        # A plugin's methods are its registration, so it has only those that the site wrote.
        for hook in self.hooks:
            setattr(self, HOOKS[hook], getattr(self, f"_{hook}"))

    def _filter(self, task: Task) -> Sequence[Refusal]:
        present, nodes = self.state.nodes.present, self._nodes()
        if not len(nodes):
            return []
        try:
            passes = self._for_each_node(self.site.filter(pod_view(task, self.pod_keys), nodes), "b", "bool")
        except FAULTS as error:
            self._report("filter", error, "Such pods wait")
            failure = f'Plugin "{self.name}" failed: {describe(error)}.'
            return [
                Refusal(f'node(s) could not be checked by plugin "{self.name}"', present, failure=failure)
            ]
        refused = np.zeros_like(present)
        refused[present] = ~passes
        # A filter that looks at free room may be one that wants less of it.
        return [Refusal(self.reason, refused, arrivals_help=nodes.read_free)] if refused.any() else []

    def _score(self, task: Task, feasible: Mask) -> Scores | None:
        scores = np.zeros(len(feasible))
        try:
            answer = self.site.score(pod_view(task), self._nodes())
            scores[self.state.nodes.present] = self._for_each_node(answer, "biuf", "number")
            scores[~feasible] = 0
            if not (np.abs(scores) <= _LARGEST_SCORE).all():
                raise ValueError(f"it returned NaN or a score beyond {_LARGEST_SCORE:g}")
        except FAULTS as error:
            self._report("score", error, "Such pods are placed without its score")
            return None
        return scores

    def _order_pods(self, task: Task) -> SortKey:
        return self._key("order_pods", lambda: self.site.order_pods(pod_view(task)))

    def _order_gangs(self, gang: Gang) -> SortKey:
        return self._key("order_gangs", lambda: self.site.order_gangs(gang_view(gang)))

    def _order_queues(self, queue: QueueState, admitting: bool) -> SortKey:
        # A queue gets its turn once its key holds still, so one that never did would hang the cycle.
        if self._queue_keys_epoch != self.state.shares_epoch:
            self._queue_keys_epoch = self.state.shares_epoch
            self._queue_keys.clear()
        if (asked := (queue, *queue.allocated.items())) not in self._queue_keys:
            key = self._key("order_queues", lambda: self.site.order_queues(queue_view(queue)))
            self._queue_keys[asked] = key
        return self._queue_keys[asked]

    def _key(self, hook: str, ask: Callable[[], object]) -> SortKey:
        """Only numbers are taken, so that any two keys compare."""
        try:
            key = ask()
            parts = key if isinstance(key, tuple) else (key,)
            if not all(isinstance(part, Real | np.bool_) and not math.isnan(part) for part in parts):
                raise TypeError(f"it must return a number or a tuple of numbers, not {key!r}")
            return (0, *(int(part) if isinstance(part, int) else float(part) for part in parts))
        except FAULTS as error:
            self._report(hook, error, "What it cannot order goes last")
            return (1,)

    def _nodes(self) -> NodesView:
        if self._view.epoch != self.state.nodes.epoch:
            self._view = NodesView(self.state.nodes)
        self._view.read_free = False
        return self._view

    def _for_each_node(self, answer: object, kinds: str, noun: str) -> NDArray[Any]:
        array = np.asarray(answer)
        if array.dtype.kind not in kinds or array.shape != (self.state.nodes.count,):
            got = f"{array.dtype} of shape {array.shape}" if array.ndim else type(answer).__name__
            raise TypeError(f"it must return one {noun} for each node, not {got}")
        return array

    def _report(self, hook: str, error: BaseException, outcome: str) -> None:
        if (kind := (hook, type(error))) not in self._logged:
            self._logged.add(kind)
            message = 'Plugin "%s" failed in %s: %s. %s. Repeats are not logged.'
            log.error(message, self.name, hook, describe(error), outcome, exc_info=error)
