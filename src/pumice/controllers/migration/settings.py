"""Koordinator's `MigrationControllerArgs`, with its defaults."""

from msgspec import field

from pumice.api.meta import Json, Struct
from pumice.api.selectors import LabelSelector


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A part of the descheduler's configuration, in which a misspelt key is an error."""


class Namespaces(Section, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class PriorityThreshold(Section, frozen=True):
    value: int | None = None
    name: str = ""


class ObjectLimiter(Section, frozen=True):
    duration: str = "5m"
    max_migrating: int | str | None = None
    burst: int = 1


class ObjectLimiters(Section, frozen=True):
    workload: ObjectLimiter = ObjectLimiter()
    namespace: ObjectLimiter | None = None


class Arbitration(Section, frozen=True):
    enabled: bool = True
    interval: str = "500ms"


class MigrationSettings(Section, frozen=True):
    dry_run: bool = False
    default_job_mode: str = "ReservationFirst"
    default_job_ttl: str = field(default="5m", name="defaultJobTTL")
    default_delete_options: Json | None = None
    eviction_policy: str = "Eviction"
    evict_qps: float | str = field(default=10, name="evictQPS")
    evict_burst: int = 1
    arbitration_args: Arbitration = Arbitration()
    object_limiters: ObjectLimiters = ObjectLimiters()
    max_migrating_globally: int = 0
    max_migrating_per_node: int = 2
    max_migrating_per_namespace: int = 0
    max_migrating_per_workload: int | str | None = None
    max_unavailable_per_workload: int | str | None = None
    evict_failed_bare_pods: bool = False
    evict_all_bare_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_local_storage_pods: bool = False
    skip_check_expected_replicas: bool = False
    ignore_pvc_pods: bool = False
    priority_threshold: PriorityThreshold | None = None
    label_selector: LabelSelector | None = None
    namespaces: Namespaces = Namespaces()
    node_fit: bool = False
    skip_eviction_gates: tuple[str, ...] = ()
    scheduler_names: tuple[str, ...] = ()
    """Empty means the names that Pumice serves."""
