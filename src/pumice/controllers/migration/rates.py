"""How often pods may be evicted: `evictQPS` and the object limiters."""

from pumice.api import keys
from pumice.api.koordinator.migration import PodMigrationJob
from pumice.api.kubernetes.pod import Pod
from pumice.api.times import parse_duration
from pumice.controllers.migration.limits import Unit, unit_of
from pumice.controllers.migration.settings import MigrationSettings
from pumice.controllers.migration.sizes import allowance, replicas, workload_of
from pumice.runtime.store import Store

_Bucket = tuple[str, float, int]
"""A name, the seconds that a token takes to come back, and how many tokens it holds."""


class Rates:
    """A job pays the object limiters once, however many pods it evicts and however often it tries."""

    def __init__(self, settings: MigrationSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._full_at: dict[str, float] = {}
        self._paid: dict[str, str] = {}

    def take(self, job: PodMigrationJob, pod: Pod, now: float) -> float | None:
        """None if the pod may be evicted now, which takes a token. Otherwise, when to ask again."""
        self._recall(pod, now)
        qps = float(self._settings.evict_qps)
        buckets = [("evictQPS", 1 / qps, self._settings.evict_burst)] if qps else []
        if self._paid.get(job.key) != job.uid and keys.EVICT not in job.annotations:
            buckets += self._buckets(pod)
        ready = max(
            (self._full_at.get(name, now) - (max(burst, 1) - 1) * refill for name, refill, burst in buckets),
            default=now,
        )
        if ready > now:
            return ready
        self._charge(buckets, now)
        self._paid[job.key] = job.uid
        return None

    def _charge(self, buckets: list[_Bucket], time: float) -> None:
        for name, refill, _ in buckets:
            self._full_at[name] = max(self._full_at.get(name, time), time) + refill

    def _buckets(self, pod: Pod) -> list[_Bucket]:
        limiters, buckets = self._settings.object_limiters, []
        if workload := workload_of(pod):
            limiter = limiters.workload
            limit = limiter.max_migrating or self._settings.max_migrating_per_workload
            most = allowance(limit, replicas(pod, self._store))
            buckets.append((workload, parse_duration(limiter.duration) / most, limiter.burst))
        if (shared := limiters.namespace) and (
            limit := shared.max_migrating or self._settings.max_migrating_per_namespace
        ):
            size = (
                sum(other.namespace == pod.namespace for other in self._store[Pod].values())
                if "%" in str(limit)
                else 0
            )
            refill = parse_duration(shared.duration) / allowance(limit, size)
            buckets.append((f"Namespace {pod.namespace}", refill, shared.burst))
        return buckets

    def _recall(self, pod: Pod, now: float) -> None:
        """Forget what is over, and charge for evictions of this pod's workload from before a restart."""
        jobs = self._store[PodMigrationJob]
        self._paid = {key: uid for key, uid in self._paid.items() if key in jobs}
        self._full_at = {name: time for name, time in self._full_at.items() if time > now}
        earlier: list[tuple[float, PodMigrationJob, Unit]] = []
        for job in jobs.values():
            if self._paid.get(job.key) != job.uid and job.spec.pod_ref.namespace == pod.namespace:
                eviction = job.condition("Eviction")
                if (
                    job.evicting
                    and eviction
                    and eviction.last_transition_time
                    and keys.EVICT not in job.annotations
                ):
                    earlier.append(
                        (eviction.last_transition_time.timestamp(), job, unit_of(job, self._store))
                    )
        for time, job, unit in sorted(earlier, key=lambda found: found[0]):
            if unit.workload == (workload_of(pod) or ""):
                self._charge(self._buckets(pod), time)
                self._paid[job.key] = job.uid
