"""What a pod takes from a node, by the formula of Kubernetes."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from pumice.api.kubernetes.pod import Container, ContainerStatus, Pod, PodSpec, ResourceRequirements
from pumice.api.quantity import Resources, add, format_resources, parse_resources, readable_resources


def pod_requests(spec: PodSpec, defaults: Mapping[str, int] | None = None) -> Resources:
    """`defaults` stand in for what a container does not request. Raises ValueError on a bad quantity."""
    total = _peak(spec, lambda container: {**(defaults or {}), **_requests(container.resources)})
    if spec.resources:
        for name, amount in parse_resources(spec.resources.limits).items():
            total.setdefault(name, amount)
        total.update(parse_resources(spec.resources.requests))
    add(total, parse_resources(spec.overhead or {}))
    return {name: amount for name, amount in total.items() if amount}


def pod_limits(spec: PodSpec) -> Resources:
    total = _peak(spec, lambda container: parse_resources(container.resources.limits))
    if spec.resources:
        total.update(parse_resources(spec.resources.limits))
    add(
        total,
        {name: amount for name, amount in parse_resources(spec.overhead or {}).items() if name in total},
    )
    return total


def resized_spec(pod: Pod) -> PodSpec:
    """A container keeps its room until the kubelet has shrunk it, and gains none by an infeasible resize."""
    spec, status = pod.spec, pod.status
    if not (statuses := status.container_statuses + status.init_container_statuses):
        return spec
    by_name = {each.name: each for each in statuses}
    return replace(
        spec,
        containers=tuple(_resized(pod, each, by_name.get(each.name)) for each in spec.containers),
        init_containers=tuple(
            _resized(pod, each, by_name.get(each.name)) if each.restart_policy == "Always" else each
            for each in spec.init_containers
        ),
    )


def _resized(pod: Pod, container: Container, status: ContainerStatus | None) -> Container:
    if not status or not status.resources:
        return container
    wanted, enacted = container.resources.requests, status.resources.requests
    allocated = status.allocated_resources or enacted
    if wanted == enacted == allocated:
        return container
    infeasible = (pending := pod.condition("PodResizePending")) and pending.reason == "Infeasible"
    # A request that is left out would default to its limit.
    largest = dict.fromkeys(wanted, 0) if infeasible else readable_resources(wanted)
    for held in (enacted, allocated):
        largest |= {name: max(n, largest.get(name, 0)) for name, n in readable_resources(held).items()}
    return replace(container, resources=replace(container.resources, requests={**format_resources(largest)}))


def _requests(resources: ResourceRequirements) -> Resources:
    # The API server defaults requests to limits in pods, but not in templates.
    return parse_resources({**resources.limits, **resources.requests})


def _peak(spec: PodSpec, amounts: Callable[[Container], Resources]) -> Resources:
    """The most that runs at once: init containers take turns, and sidecars stay once started."""
    running: Resources = {}
    peak: Resources = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            add(running, amounts(container))
            continue
        for name, amount in amounts(container).items():
            peak[name] = max(peak.get(name, 0), running.get(name, 0) + amount)
    for container in spec.containers:
        add(running, amounts(container))
    for name, amount in running.items():
        peak[name] = max(peak.get(name, 0), amount)
    return peak
