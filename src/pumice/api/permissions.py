"""The permissions that `pumice run` needs. Tests hold the chart's RBAC and docs/deploy.md to this table."""

from dataclasses import dataclass
from typing import Literal

SCHEDULER = ("scheduler",)
CONTROLLERS = ("controllers",)
BOTH = (*SCHEDULER, *CONTROLLERS)


@dataclass(frozen=True, slots=True)
class Permission:
    group: str
    resource: str
    """A plural, or `plural/subresource`."""
    verbs: tuple[str, ...]
    components: tuple[str, ...]
    """Which of `--components` need it."""
    why: str
    scope: Literal["cluster", "namespace"] = "cluster"
    """`namespace` means that of the Leases."""
    names: tuple[str, ...] = ()
    """If any, the only objects that it is needed on, under the default flags."""
    optional: bool = False
    """Without it Pumice still starts and schedules, and only what `why` names fails."""


def _need(
    components: tuple[str, ...], verbs: str, resources: str, why: str, *, optional: bool = False
) -> list[Permission]:
    """Resources are spelt as for `kubectl create role`: `jobs.batch.volcano.sh/status`."""
    rows = []
    for spelt in resources.split():
        name, slash, subresource = spelt.partition("/")
        plural, _, group = name.partition(".")
        resource = plural + slash + subresource
        rows.append(Permission(group, resource, tuple(verbs.split()), components, why, optional=optional))
    return rows


def _lease(components: tuple[str, ...], verbs: str, *names: str) -> Permission:
    return Permission(
        "coordination.k8s.io",
        "leases",
        tuple(verbs.split()),
        components,
        "Leader election",
        "namespace",
        names,
    )


_JOBS = "jobs.batch.volcano.sh"
_CRONJOBS = "cronjobs.batch.volcano.sh"
_GROUPS = "podgroups.scheduling.volcano.sh"
_QUEUES = "queues.scheduling.volcano.sh"
_COMMANDS = "commands.bus.volcano.sh"
_HYPERNODES = "hypernodes.topology.volcano.sh"
_RESERVATIONS = "reservations.scheduling.koordinator.sh"
_MIGRATIONS = "podmigrationjobs.scheduling.koordinator.sh"
_FLOWS = "jobflows.flow.volcano.sh"
_TEMPLATES = "jobtemplates.flow.volcano.sh"
_CLAIMS = "resourceclaims.resource.k8s.io"
_WORKLOADS = "replicasets.apps statefulsets.apps daemonsets.apps jobs.batch"
_STORAGE = " ".join(
    f"{plural}.storage.k8s.io"
    for plural in ("storageclasses", "csinodes", "csidrivers", "csistoragecapacities")
)

# Whatever Pumice creates it may also get: after AlreadyExists it reads who owns the object.
PERMISSIONS: tuple[Permission, ...] = (
    *_need(
        BOTH,
        "list watch",
        f"pods nodes persistentvolumeclaims priorityclasses.scheduling.k8s.io poddisruptionbudgets.policy "
        f"{_JOBS} {_GROUPS} {_QUEUES} {_HYPERNODES} {_RESERVATIONS} {_MIGRATIONS}",
        "Seeing the cluster",
    ),
    *_need(BOTH, "list watch", "namespaces", "Namespace selectors in pod affinity"),
    *_need(BOTH, "list watch", _WORKLOADS, "PodGroups for workloads; the limits of migration"),
    *_need(BOTH, "create patch", "events", "Events"),
    *_need(
        BOTH, "get patch delete", "pods", "Confirming binds; gates and annotations; evictions and restarts"
    ),
    *_need(
        BOTH,
        "patch",
        f"{_JOBS} {_GROUPS} {_QUEUES} {_HYPERNODES} {_RESERVATIONS} {_MIGRATIONS}",
        "Defaults, records and problems",
    ),
    *_need(BOTH, "get", _QUEUES, "Queue status"),
    *_need(BOTH, "patch", f"{_QUEUES}/status", "Queue status"),
    *_need(BOTH, "get create delete", _RESERVATIONS, "Reservations, migration and defragmenting"),
    *_need(BOTH, "get create", _MIGRATIONS, "Descheduling and defragmenting"),
    *_need(BOTH, "patch", f"{_MIGRATIONS}/status", "Migration status"),
    *_need(BOTH, "patch", "nodes", "The node lock of shared cards; autoCordon", optional=True),
    *_need(SCHEDULER, "create", "pods/binding", "Binding"),
    *_need(SCHEDULER, "patch", "pods/status", "Why a pod waits; nominations"),
    *_need(SCHEDULER, "list watch", "resourcequotas", "Admitting a gang within its namespace's quota"),
    *_need(SCHEDULER, "list watch", "numatopologies.nodeinfo.volcano.sh", "The plugin numa-aware"),
    *_need(SCHEDULER, "list watch", f"persistentvolumes {_STORAGE}", "Placing pods with volumes"),
    *_need(SCHEDULER, "patch", "persistentvolumes persistentvolumeclaims", "Binding volumes", optional=True),
    *_need(
        SCHEDULER,
        "list watch",
        f"deviceclasses.resource.k8s.io resourceslices.resource.k8s.io {_CLAIMS}",
        "Placing pods with ResourceClaims",
    ),
    *_need(SCHEDULER, "patch", f"{_CLAIMS} {_CLAIMS}/status", "Allocating devices", optional=True),
    *_need(
        SCHEDULER, "patch", f"{_CLAIMS}/binding", "Allocating devices, from Kubernetes 1.36", optional=True
    ),
    *_need(SCHEDULER, "patch", f"{_RESERVATIONS}/status", "Reservation status"),
    *_need(SCHEDULER, "list", "nodes.metrics.k8s.io", "The plugins usage and rescheduling", optional=True),
    *_need(
        SCHEDULER,
        "get",
        "nodes.custom.metrics.k8s.io/node_cpu_usage_avg nodes.custom.metrics.k8s.io/node_memory_usage_avg",
        "The same, with prometheus_adaptor",
        optional=True,
    ),
    *_need(CONTROLLERS, "get delete", _JOBS, "Commands for a Job; ttlSecondsAfterFinished"),
    *_need(CONTROLLERS, "patch", f"{_JOBS}/status", "Job status"),
    *_need(CONTROLLERS, "get list watch patch", _CRONJOBS, "CronJobs"),
    *_need(CONTROLLERS, "patch", f"{_CRONJOBS}/status", "CronJob status"),
    *_need(CONTROLLERS, "create", _JOBS, "The Jobs of CronJobs and JobFlows"),
    *_need(CONTROLLERS, "create", "pods", "A Job's pods"),
    *_need(CONTROLLERS, "get create delete", _GROUPS, "PodGroups for Jobs, workloads and pods"),
    *_need(
        CONTROLLERS,
        "list watch",
        "podgroups.scheduling.x-k8s.io podgroups.scheduling.sigs.k8s.io",
        "The gangs of scheduler-plugins and Koordinator",
    ),
    *_need(CONTROLLERS, "get", _WORKLOADS, "Confirming that a pod's owner is gone"),
    *_need(CONTROLLERS, "create", _QUEUES, "The queues root and default"),
    *_need(CONTROLLERS, "list watch patch delete", _COMMANDS, "Commands"),
    *_need(CONTROLLERS, "get create", "persistentvolumeclaims", "A Job's volumes", optional=True),
    *_need(
        CONTROLLERS,
        "get create delete",
        "services networkpolicies.networking.k8s.io",
        "The Job plugins svc and ray",
        optional=True,
    ),
    *_need(
        CONTROLLERS,
        "get create patch delete",
        "configmaps",
        "The Job plugin svc; the settings of HyperNode discovery",
        optional=True,
    ),
    *_need(CONTROLLERS, "get create delete", "secrets", "The Job plugins ssh and mpi", optional=True),
    *_need(CONTROLLERS, "list watch patch", f"{_FLOWS} {_TEMPLATES}", "JobFlows and their problems"),
    *_need(CONTROLLERS, "patch", f"{_FLOWS}/status {_TEMPLATES}/status", "JobFlow status"),
    *_need(CONTROLLERS, "get create delete", _HYPERNODES, "HyperNode discovery"),
    *_need(CONTROLLERS, "patch", f"{_HYPERNODES}/status", "HyperNode status"),
    *_need(CONTROLLERS, "delete", _MIGRATIONS, "Removing old migrations"),
    *_need(CONTROLLERS, "get", "nodes", "Confirming that a migration's target is gone"),
    *_need(CONTROLLERS, "create", "pods/eviction", "Migration and descheduling"),
    *_need(CONTROLLERS, "list watch", "nodemetrics.slo.koordinator.sh", "LowNodeLoad", optional=True),
    *_need(CONTROLLERS, "list", "nodes.metrics.k8s.io pods.metrics.k8s.io", "LowNodeLoad", optional=True),
    *_need(
        CONTROLLERS,
        "update",
        f"{_JOBS}/finalizers {_CRONJOBS}/finalizers {_FLOWS}/finalizers {_MIGRATIONS}/finalizers",
        "Owner references under OwnerReferencesPermissionEnforcement, as on OpenShift",
        optional=True,
    ),
    # Kubernetes cannot restrict a create by name.
    _lease(BOTH, "create"),
    _lease(SCHEDULER, "get watch patch", "volcano"),
    _lease(CONTROLLERS, "get watch patch", "vc-controller-manager"),
)
