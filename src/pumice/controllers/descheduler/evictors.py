"""MigrationController and DefaultEvictor: which pods each lets go in a round, and the writes for that."""

from collections.abc import Sequence
from itertools import count

from pumice.api import keys
from pumice.api.effects import Create
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Key
from pumice.api.times import parse_duration
from pumice.controllers.descheduler.document import DefaultEvictorArgs
from pumice.controllers.migration.filters import movers, pod_refusal
from pumice.controllers.migration.fit import Fit
from pumice.controllers.migration.limits import Limits, Unit, unit_of
from pumice.controllers.migration.members import members
from pumice.controllers.migration.reservations import takes_any_room
from pumice.controllers.migration.settings import MigrationSettings, PodFilters
from pumice.controllers.migration.sizes import replicas
from pumice.runtime.store import Store

_LONGEST_PREFIX = 40


class Migrations:
    def __init__(
        self, settings: MigrationSettings, scheduler_names: Sequence[str], store: Store, fit: Fit, now: float
    ) -> None:
        self._settings, self._store, self._fit = settings, store, fit
        self._scheduler_names = settings.scheduler_names or scheduler_names
        self._limits = Limits(settings, store)
        jobs = store[PodMigrationJob].values()
        self.moving: set[Key] = {key for job in jobs if not job.finished for key in unit_of(job, store).keys}
        # A job that fails at once would otherwise be made again in every round.
        since = now - parse_duration(settings.default_job_ttl)
        self._resting = {job.spec.pod_ref.uid for job in jobs if job.finished and job.created > since}

    def lets_go(self, pod: Pod) -> bool:
        if pod.uid in self._resting:
            return False
        reserves = self._mode(pod) == "ReservationFirst"
        if reserves and pod.spec.scheduler_name not in self._scheduler_names:
            return False
        moving = movers(pod, self._store, self._settings, self._fit)
        if isinstance(moving, str) or (reserves and not all(map(takes_any_room, moving))):
            return False
        return not self._limits.obstacle(pod, Unit.of(moving))

    def job(self, pod: Pod, plugin: str, reason: str) -> Create:
        """Its name follows from the pod, so a creation that is repeated makes no second job."""
        stem = f"{pod.name[:_LONGEST_PREFIX].rstrip('.-')}-{pod.uid[-12:]}"
        names = (f"{stem}-{attempt}" for attempt in count(1))
        name = next(name for name in names if name not in self._store[PodMigrationJob])
        notes = {keys.EVICT_REASON: reason, keys.EVICT_TRIGGER: plugin, keys.JOB_CREATED_BY: "pumice"}
        spec = {
            "podRef": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
            "mode": self._mode(pod),
            "ttl": self._settings.default_job_ttl,
        }
        return Create(PodMigrationJob, {"metadata": {"name": name, "annotations": notes}, "spec": spec})

    def _mode(self, pod: Pod) -> str:
        """A pod that has ended holds no room, and needs none."""
        return "EvictDirectly" if pod.finished else self._settings.default_job_mode


class DirectFilter:
    def __init__(self, arguments: DefaultEvictorArgs, store: Store, fit: Fit, now: float) -> None:
        self._store, self._fit = store, fit
        self._fewest = arguments.min_replicas
        self._newest = now - parse_duration(arguments.min_pod_age)
        shared = PodFilters.__struct_fields__
        self._settings = MigrationSettings(**{name: getattr(arguments, name) for name in shared})

    def lets_go(self, pod: Pod) -> bool:
        if keys.EVICT in pod.annotations:
            return True
        if pod.created > self._newest or pod_refusal(pod, self._store, self._settings, self._fit):
            return False
        return not self._fewest or not pod.controller or replicas(pod, self._store) >= self._fewest


def company(pod: Pod, store: Store) -> list[Pod]:
    """The pods that go if this one does. There are none if its gang forbids it."""
    moving = members(pod, store)
    return [] if isinstance(moving, str) else moving
