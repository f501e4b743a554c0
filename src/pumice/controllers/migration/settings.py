"""Koordinator's `MigrationControllerArgs`, with its defaults."""

import math
import re
from typing import Annotated, Literal

from msgspec import Meta, field

from pumice.api.kubernetes.selectors import LABEL_OPERATORS, LabelSelector
from pumice.api.meta import Json, Struct
from pumice.api.times import parse_duration

Count = Annotated[int, Meta(ge=0)]
Gate = Literal[
    "MaxMigratingGlobally",
    "MaxMigratingPerNode",
    "MaxMigratingPerNamespace",
    "MaxMigratingPerWorkload",
    "MaxUnavailablePerWorkload",
    "ExpectedReplicas",
    "PVC",
    "BarePods",
    "LocalStorage",
    "SystemCritical",
    "PriorityThreshold",
    "LabelSelector",
    "Namespaces",
    "NodeFit",
]


def check_duration(name: str, text: str) -> float:
    """In seconds. Raises a ValueError that names the field."""
    try:
        if (seconds := parse_duration(text)) < 0:
            raise ValueError(f"{text!r} is negative")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return seconds


def check_selector(name: str, selector: LabelSelector | None) -> None:
    for requirement in selector.match_expressions if selector else ():
        if requirement.operator not in LABEL_OPERATORS:
            raise ValueError(f"{name}: {requirement.operator!r} is not In, NotIn, Exists or DoesNotExist")


def _check_share(name: str, share: int | str | None) -> None:
    if isinstance(share, str) and not re.fullmatch(r"[0-9]{1,9}%?", share):
        raise ValueError(f"{name}: {share!r} is not a number or a percentage such as 10%")


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A part of the descheduler's configuration, in which a misspelt key is an error."""


class Namespaces(Section, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.include and self.exclude:
            raise ValueError("set only one of include and exclude")

    def allows(self, namespace: str) -> bool:
        return namespace in self.include if self.include else namespace not in self.exclude


class PriorityThreshold(Section, frozen=True):
    value: int | None = None
    name: str = ""


class ObjectLimiter(Section, frozen=True):
    duration: str = "5m"
    max_migrating: Count | str | None = None
    burst: Count = 1

    def __post_init__(self) -> None:
        check_duration("duration", self.duration)
        _check_share("maxMigrating", self.max_migrating)


class ObjectLimiters(Section, frozen=True):
    workload: ObjectLimiter = ObjectLimiter()
    namespace: ObjectLimiter | None = None


class Arbitration(Section, frozen=True):
    enabled: bool = True
    interval: str = "500ms"

    def __post_init__(self) -> None:
        check_duration("interval", self.interval)


class PodFilters(Section, frozen=True):
    """What both MigrationController and DefaultEvictor take."""

    evict_failed_bare_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_local_storage_pods: bool = False
    ignore_pvc_pods: bool = False
    priority_threshold: PriorityThreshold | None = None
    label_selector: LabelSelector | None = None
    node_fit: bool = False


class MigrationSettings(PodFilters, frozen=True):
    dry_run: bool = False
    default_job_mode: Literal["ReservationFirst", "EvictDirectly"] = "ReservationFirst"
    default_job_ttl: str = field(default="5m", name="defaultJobTTL")
    default_delete_options: Json | None = None
    eviction_policy: Literal["Eviction", "Delete", "SoftEviction"] = "Eviction"
    evict_qps: float | str = field(default=10, name="evictQPS")
    max_concurrent_reconciles: Count = 1
    """Accepted, and without effect."""
    evict_burst: Count = 1
    arbitration_args: Arbitration = Arbitration()
    object_limiters: ObjectLimiters = ObjectLimiters()
    max_migrating_globally: Count = 0
    max_migrating_per_node: Count = 2
    max_migrating_per_namespace: Count = 0
    max_migrating_per_workload: Count | str | None = None
    max_unavailable_per_workload: Count | str | None = None
    evict_all_bare_pods: bool = False
    skip_check_expected_replicas: bool = False
    namespaces: Namespaces = Namespaces()
    skip_eviction_gates: tuple[Gate, ...] = ()
    scheduler_names: tuple[str, ...] = ()
    """Empty means the names that Pumice serves."""

    def __post_init__(self) -> None:
        check_duration("defaultJobTTL", self.default_job_ttl)
        check_selector("labelSelector", self.label_selector)
        _check_share("maxMigratingPerWorkload", self.max_migrating_per_workload)
        _check_share("maxUnavailablePerWorkload", self.max_unavailable_per_workload)
        try:
            valid = 0 <= float(self.evict_qps) < math.inf
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"evictQPS: {self.evict_qps!r} is not a number of evictions a second")

    def checks(self, gate: Gate) -> bool:
        return gate not in self.skip_eviction_gates
