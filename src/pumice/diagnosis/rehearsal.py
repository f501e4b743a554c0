"""Plays migrations on a copy of a cluster, in which pods stop and start at once and none ends by itself."""

from pumice.api import keys
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.budgets import PodDisruptionBudget
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Key
from pumice.api.volcano.batch import Job
from pumice.diagnosis.whatif import Trial
from pumice.simulator.documents import merged
from pumice.simulator.server import Stored

_QUIET = 10.0
"""A job that takes no step for this long waits for something that a copy cannot bring about."""
_RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


class Rehearsal:
    """Stands in for the kubelet and for Kubernetes' own controllers. All else is the real core."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._server = server = trial.server
        self._budgets = [stored.document for stored in server[PodDisruptionBudget].values()]
        self._changed = {key: None for key, stored in server[Pod].items() if stored.object.terminating}
        self._last_step = server.now
        server.watchers.append(self._watch)

    def add(self, job: Json) -> Key:
        return self._server.create(PodMigrationJob, job).object.key

    def run(self) -> None:
        """Raises `CannotKnow`."""
        while (due := self._trial.due()) is not None and due <= self._last_step + _QUIET:
            self._trial.run_until(max(due, self._server.now))
            while self._changed:
                self._tend(self._changed.popitem()[0])

    def job(self, name: Key) -> PodMigrationJob | None:
        stored = self._server[PodMigrationJob].get(name)
        return stored.object if stored and isinstance(stored.object, PodMigrationJob) else None

    def node_of(self, pod: Key) -> str:
        """Of the pod or its replacement."""
        stored = self._server[Pod].get(pod)
        return stored.object.spec.node_name if stored and isinstance(stored.object, Pod) else ""

    def _watch(self, stored: Stored, deleted: bool) -> None:
        if stored.kind is PodMigrationJob:
            self._last_step = self._server.now
        elif stored.kind is Pod and not deleted:
            self._changed[stored.object.key] = None

    def _tend(self, key: Key) -> None:
        stored = self._server[Pod].get(key)
        if not stored or not isinstance(pod := stored.object, Pod) or not pod.spec.node_name:
            return
        if pod.terminating:
            self._server.patch(Pod, key, {"metadata": {"finalizers": None}})
            if key in self._server[Pod]:
                self._server.delete(Pod, key, grace=0)
            if pod.controller and pod.controller.api_version != Job.api.api_version:
                self._server.create(Pod, _replacement(stored.document))
        elif pod.status.phase == "Pending":
            self._server.patch(Pod, key, _RUNNING, "status", strategic=True)
            for budget in self._budgets:
                if budget["metadata"]["namespace"] == pod.namespace:
                    self._server.apply(
                        {
                            **budget,
                            "metadata": {"name": budget["metadata"]["name"], "namespace": pod.namespace},
                        }
                    )


def _replacement(pod: Json) -> Json:
    """It keeps the name, as a StatefulSet's does."""
    metadata = {
        "resourceVersion": None,
        "deletionGracePeriodSeconds": None,
        "annotations": {keys.RESERVATION_ALLOCATED: None},
    }
    return merged(pod, {"metadata": metadata, "spec": {"nodeName": None}})
