"""Which pods are never moved, each with the reason and the way to lift it."""

from pumice.api import keys
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PriorityClass
from pumice.controllers.migration.fit import Fit
from pumice.controllers.migration.members import members
from pumice.controllers.migration.settings import Gate, MigrationSettings
from pumice.controllers.migration.sizes import allowance, replicas, workload_of
from pumice.runtime.store import Store

_SYSTEM_CRITICAL = 2_000_000_000
_NEVER = str(2**31 - 1)


def refusal(pod: Pod, store: Store, settings: MigrationSettings) -> str | None:
    """Why a job for this pod would fail arbitration. Limits only make a job wait, and are not asked."""
    moving = movers(pod, store, settings, Fit(store))
    return moving if isinstance(moving, str) else None


def movers(pod: Pod, store: Store, settings: MigrationSettings, fit: Fit) -> list[Pod] | str:
    """The pods that move together if the filters let each of them go, or else why not."""
    moving = members(pod, store)
    if isinstance(moving, str):
        return f"{moving}."
    for member in moving:
        if why := pod_refusal(member, store, settings, fit):
            return why
    # A gang that moves whole has agreed to lose all its replicas at once.
    return (_too_few_replicas(pod, store, settings) if len(moving) == 1 else None) or moving


def pod_refusal(pod: Pod, store: Store, settings: MigrationSettings, fit: Fit) -> str | None:
    """The filters that do not depend on the pod's workload."""
    if keys.EVICT in pod.annotations:
        return None
    if fact := immovable(pod):
        return f'Pod "{pod.key}" {fact}. To move it anyway, annotate it with {keys.EVICT}.'
    for gate, applies, fact, switch in _switchable(pod, store, settings):
        if applies and settings.checks(gate):
            return _sentence(pod, gate, fact, switch)
    if settings.node_fit and settings.checks("NodeFit") and not fit.fits_elsewhere(pod):
        return _sentence(pod, "NodeFit", "fits no other node", "unset nodeFit")
    return None


def immovable(pod: Pod) -> str | None:
    """What no setting lifts, as the rest of a sentence about the pod."""
    if pod.terminating:
        return "is terminating"
    if any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references):
        return "belongs to a DaemonSet"
    if "kubernetes.io/config.mirror" in pod.annotations:
        return "is a mirror pod"
    if pod.annotations.get("kubernetes.io/config.source", "api") != "api":
        return "is a static pod"
    if pod.annotations.get(keys.EVICTION_COST) == _NEVER:
        return f"has the highest {keys.EVICTION_COST}"
    return None


def _switchable(pod: Pod, store: Store, settings: MigrationSettings) -> list[tuple[Gate, bool, str, str]]:
    priority, volumes, selector = pod.spec.priority or 0, pod.spec.volumes, settings.label_selector
    bare_may_go = settings.evict_all_bare_pods or (
        settings.evict_failed_bare_pods and pod.status.phase == "Failed"
    )
    return [
        (
            "BarePods",
            not pod.metadata.owner_references and not bare_may_go,
            "has no owner to replace it",
            "set evictAllBarePods",
        ),
        (
            "SystemCritical",
            priority >= _SYSTEM_CRITICAL and not settings.evict_system_critical_pods,
            "has a system-critical priority",
            "set evictSystemCriticalPods",
        ),
        (
            "LocalStorage",
            any(v.empty_dir or v.host_path for v in volumes) and not settings.evict_local_storage_pods,
            "has an emptyDir or hostPath volume",
            "set evictLocalStoragePods",
        ),
        (
            "PVC",
            settings.ignore_pvc_pods and any(volume.persistent_volume_claim for volume in volumes),
            "has a PersistentVolumeClaim",
            "unset ignorePvcPods",
        ),
        ("PriorityThreshold", *_over_threshold(priority, store, settings), "change priorityThreshold"),
        (
            "LabelSelector",
            bool(selector and not selector.matches(pod.labels)),
            "lacks the labels that are asked for",
            "change labelSelector",
        ),
        (
            "Namespaces",
            not settings.namespaces.allows(pod.namespace),
            "is in a namespace that is left alone",
            "change namespaces",
        ),
    ]


def _over_threshold(priority: int, store: Store, settings: MigrationSettings) -> tuple[bool, str]:
    threshold = settings.priority_threshold
    value = threshold.value if threshold else None
    if threshold and threshold.name and value is None:
        if not (found := store[PriorityClass].get(threshold.name)):
            return True, f'is held to the PriorityClass "{threshold.name}", which does not exist'
        value = found.value
    return value is not None and priority >= value, f"has priority {priority}, which is not below {value}"


def _too_few_replicas(pod: Pod, store: Store, settings: MigrationSettings) -> str | None:
    lifted = settings.skip_check_expected_replicas or keys.EVICT in pod.annotations
    if lifted or not pod.controller or not settings.checks("ExpectedReplicas"):
        return None
    count = replicas(pod, store)
    limits = (settings.max_migrating_per_workload, settings.max_unavailable_per_workload)
    if count == 1:
        fact = f"is the only replica of {workload_of(pod)}"
    elif any(allowance(limit, count) >= count > 0 for limit in limits):
        fact = f"belongs to {workload_of(pod)}, whose limits would let all {count} replicas go at once"
    else:
        return None
    return _sentence(pod, "ExpectedReplicas", fact, "set skipCheckExpectedReplicas")


def _sentence(pod: Pod, gate: Gate, fact: str, switch: str) -> str:
    return (
        f'Pod "{pod.key}" {fact} (filter {gate}). To move it, annotate it with {keys.EVICT}, '
        f"or {switch} in the descheduler's configuration."
    )
