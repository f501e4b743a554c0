"""A stand-in for the kubelet, for nodes that do not exist. It writes statuses; no container runs."""

import math
from collections.abc import Iterator
from typing import Any

from pumice.api import keys
from pumice.api.effects import Delete, Effect, Failure, WakeAt
from pumice.api.kubernetes.conditions import transition_time
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key, Object
from pumice.api.patches import patch_status
from pumice.api.times import format_time, parse_duration
from pumice.runtime.store import Change, Store


class Kubelet:
    name = "simulated-kubelet"
    kinds = (Pod,)

    def __init__(self, store: Store) -> None:
        self._pods = store[Pod]
        self._stopping: dict[Key, float] = {}

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if not change.new:
            self._stopping.pop(change.latest.key, None)
        if change.latest.spec.node_name:
            yield change.latest.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        pod = self._pods.get(key)
        if not pod or not pod.spec.node_name or (pod.finished and not pod.terminating):
            return []
        try:
            return self._next(pod, now)
        except ValueError as error:
            status = {"phase": "Failed", "reason": "InvalidAnnotation", "message": str(error)}
            return [Delete(pod, grace_seconds=0) if pod.terminating else patch_status(pod, status)]

    def run_time(self, pod: Pod) -> float:
        return annotated_duration(pod, keys.RUN_FOR, math.inf)

    def _next(self, pod: Pod, now: float) -> list[Effect]:
        if pod.terminating:
            # Should a finalizer keep the pod, ask again later rather than at once.
            since = self._stopping.setdefault(pod.key, now)
            if (when := since + annotated_duration(pod, keys.STOP_AFTER, 0)) > now:
                return _wait(when)
            self._stopping[pod.key] = now + 10
            return [Delete(pod, grace_seconds=0)]
        if pod.status.phase == "Pending":
            bound = transition_time(pod.condition("PodScheduled"))
            since = pod.created if bound is None else bound
            when = since + annotated_duration(pod, keys.START_AFTER, 0)
            return _wait(when) if when > now else [patch_status(pod, _running(pod, now))]
        since = pod.status.start_time.timestamp() if pod.status.start_time else pod.created
        when, code = since + self.run_time(pod), _exit_code(pod)
        return _wait(when) if when > now else [patch_status(pod, _ended(pod, code, since, now))]


def _wait(until: float) -> list[Effect]:
    return [WakeAt(until)] if until < math.inf else []


def annotated_duration(holder: Object, key: str, default: float) -> float:
    if (text := holder.annotations.get(key)) is None:
        return default
    try:
        return math.inf if text == "never" else parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _running(pod: Pod, now: float) -> Json:
    stamp = format_time(now)
    return {"phase": "Running", "startTime": stamp, **_details(pod, {"running": {"startedAt": stamp}}, now)}


def _exit_code(pod: Pod) -> int:
    text = pod.annotations.get(keys.EXIT_CODE, "0")
    if not (text.isdecimal() and int(text) < 256):
        raise ValueError(f"{keys.EXIT_CODE}: {text!r} is not a number from 0 to 255")
    return int(text)


def _ended(pod: Pod, code: int, started: float, now: float) -> Json:
    terminated = {
        "exitCode": code,
        "reason": "Error" if code else "Completed",
        "startedAt": format_time(started),
        "finishedAt": format_time(now),
    }
    state = {"terminated": terminated}
    return {"phase": "Failed" if code else "Succeeded", **_details(pod, state, now)}


def _details(pod: Pod, state: Json, now: float) -> Json:
    ready = "running" in state
    truths = {"Initialized": True, "ContainersReady": ready, "Ready": ready}
    return {
        "conditions": [
            {"type": type, "status": str(truth), "lastTransitionTime": format_time(now)}
            for type, truth in truths.items()
        ],
        "containerStatuses": [
            {
                "name": c.name,
                "image": c.image,
                "imageID": "",
                "ready": ready,
                "restartCount": 0,
                "state": state,
            }
            for c in pod.spec.containers
        ],
    }
