"""Says on each waiting pod why it waits."""

from collections.abc import Iterator, Mapping
from typing import Any

from pumice.api.effects import Effect, Failure, Lane, Patch, Record, Together
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.api.patches import patch_status
from pumice.api.times import format_time
from pumice.runtime.store import Change
from pumice.scheduler.reasons import same_but_for_usage
from pumice.scheduler.reports.explain import Explanation, Verdict
from pumice.scheduler.state.tasks import Status

_WAITING = (Status.PENDING, Status.PLACED, Status.PIPELINED, Status.BLOCKED)
_AT_ONCE = 500


class PodReasons:
    """Its keys are those of gangs, and the scheduler names them."""

    kinds = ()

    def __init__(self, name: str, explanations: Mapping[Key, Explanation]) -> None:
        self.name = name
        self._explanations = explanations

    def observe(self, change: Change[Any]) -> tuple[Key, ...]:
        return ()

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        writes: list[Patch | Record] = []
        for task, verdict in self._explanations[key].pods.items() if key in self._explanations else ():
            if task.status in _WAITING and not task.pod.spec.scheduling_gates and len(writes) < 2 * _AT_ONCE:
                writes += _report(task.pod, verdict, now)
                if task.pod.status.nominated_node_name and task.status is Status.PENDING:
                    # Its nomination has ended. Autoscalers overlook a pod for as long as it is nominated.
                    writes.append(
                        patch_status(task.pod, {"nominatedNodeName": None}, guarded=False, lane=Lane.REPORT)
                    )
        return [Together(writes)] if writes else []


def _report(pod: Pod, verdict: Verdict, now: float) -> Iterator[Patch | Record]:
    old = pod.condition("PodScheduled")
    unchanged = old and (old.status, old.reason) == ("False", verdict.reason)
    if old and unchanged and same_but_for_usage(old.message, verdict.message):
        return
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": verdict.reason.value,
        "message": verdict.message,
    }
    if not old or old.status != "False":
        condition["lastTransitionTime"] = format_time(now)
    # Guarded, because this waits behind binds and must not land after the pod's own.
    yield patch_status(pod, {"conditions": [condition]}, lane=Lane.REPORT)
    yield Record(pod, "FailedScheduling", verdict.message, warning=True)
