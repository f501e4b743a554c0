"""What the API server fills in on a new pod, as far as scheduling can tell."""

from collections.abc import Iterable

from pumice.api.meta import Json

SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Refused(Exception):
    """The API server's answer to a request that it does not carry out."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


def admit_pod(pod: Json, priority_classes: Iterable[Json]) -> None:
    spec = pod.setdefault("spec", {})
    spec.setdefault("schedulerName", "default-scheduler")
    spec.setdefault("restartPolicy", "Always")
    spec.setdefault("terminationGracePeriodSeconds", 30)
    # A pod saved from a cluster has its priority already, and may come without the class.
    if "priority" not in spec:
        _resolve_priority(spec, priority_classes)
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        resources = container.get("resources", {})
        if limits := resources.get("limits"):
            resources["requests"] = {**limits, **resources.get("requests", {})}
        if spec.get("hostNetwork"):
            for port in container.get("ports", ()):
                port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    status = pod.setdefault("status", {})
    status.setdefault("phase", "Pending")
    if spec.get("schedulingGates"):
        status.setdefault(
            "conditions", [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]
        )


def _resolve_priority(spec: Json, classes: Iterable[Json]) -> None:
    if name := spec.get("priorityClassName"):
        chosen = next((found for found in classes if found["metadata"]["name"] == name), None)
        if not chosen:
            raise Refused(403, f"no PriorityClass with name {name} was found")
    else:
        chosen = next((found for found in classes if found.get("globalDefault")), None)
    spec["priority"] = chosen.get("value", 0) if chosen else 0
    spec.setdefault("preemptionPolicy", (chosen or {}).get("preemptionPolicy", "PreemptLowerPriority"))
    if chosen:
        spec["priorityClassName"] = chosen["metadata"]["name"]
