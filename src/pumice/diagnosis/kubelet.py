"""The kubelet of a forecast. It knows only what users have declared."""

from collections.abc import Iterator
from typing import Any

from pumice.api.effects import Delete, Effect, Failure, Patch, WakeAt
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.api.patches import patch_status
from pumice.api.run_times import expected_end
from pumice.api.times import format_time
from pumice.api.volcano.batch import Job, job_of
from pumice.runtime.store import Change, Store

_READY = {"type": "Ready", "status": "True"}


class PunctualKubelet:
    """A pod starts when it is bound, succeeds when it is expected to, and uses all of its grace period."""

    name = "punctual-kubelet"
    kinds = (Pod, Job)

    def __init__(self, store: Store, since: float) -> None:
        self.endless: dict[Key, Pod] = {}
        """Running pods that have no expected end, or had passed it before the forecast began."""
        self._store = store
        self._since = since

    def observe(self, change: Change[Any]) -> Iterator[Key]:
        if isinstance(change.latest, Pod) and change.latest.spec.node_name:
            yield change.latest.key

    def reconcile(self, key: Key, now: float, failure: Failure | None) -> list[Effect]:
        self.endless.pop(key, None)
        pod = self._store[Pod].get(key)
        if not pod or not pod.spec.node_name or pod.finished or failure:
            return []
        if leaves := pod.metadata.deletion_timestamp:
            if now < leaves.timestamp():
                return [WakeAt(leaves.timestamp())]
            # Not a deletion alone: a finalizer would keep the pod, and with it the room.
            return [_success(pod), Delete(pod, grace_seconds=0)]
        if pod.status.phase == "Pending" or not pod.status.start_time:
            started = pod.status.start_time.timestamp() if pod.status.start_time else now
            status = {"phase": "Running", "startTime": format_time(started), "conditions": [_READY]}
            return [patch_status(pod, status, guarded=False)]
        if (end := expected_end(self.job(pod), pod, now)) is None or end < self._since:
            self.endless[key] = pod
            return []
        return [_success(pod) if end <= now else WakeAt(end)]

    def job(self, pod: Pod) -> Job | None:
        return job_of(pod, self._store[Job])


def _success(pod: Pod) -> Patch:
    return patch_status(pod, {"phase": "Succeeded"}, guarded=False)
